package testenv

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// insideNetwork names the variable that tells a test that InNetwork has started it.
const insideNetwork = "SKEIN_TEST_IN_NETWORK"

// A Network is a switch in a network namespace of a test's own. Nothing on it can reach
// the machine's network. The test's process is on it, as are the hosts that it adds.
type Network struct {
	t     *testing.T
	hosts int
}

// InNetwork runs a top-level test again in a process with new user and network
// namespaces, and calls f there. It skips the test if the system does not allow those.
func InNetwork(t *testing.T, f func(*Network)) {
	t.Helper()
	if os.Getenv(insideNetwork) == t.Name() {
		n := &Network{t: t}
		n.run("ip", "link", "add", "switch", "up", "type", "bridge")
		// A bridge with no hardware address of its own takes the address of one of its ports,
		// and changes address when that port is cut.
		n.run("ip", "link", "set", "switch", "address", "02:00:00:00:00:01")
		n.run("ip", "address", "add", "192.0.2.254/24", "dev", "switch")
		f(n)
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux's network namespaces")
	}
	for _, name := range []string{"ip", "nsenter", "unshare"} {
		Program(t, name)
	}
	unshare := func(args ...string) *exec.Cmd {
		return exec.CommandContext(t.Context(), "unshare", append([]string{"--map-root-user", "--net"}, args...)...)
	}
	if out, err := unshare("sh", "-c", "ip link add type bridge && ip link add type veth").CombinedOutput(); err != nil {
		t.Skipf("needs user and network namespaces, with bridges and veth: %v: %s", err, out)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := unshare(self, "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m")
	cmd.Env = append(cmd.Environ(), insideNetwork+"="+t.Name())
	out, err := cmd.CombinedOutput()
	t.Logf("in its own network:\n%s", out)
	require.NoError(t, err)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
}

func (n *Network) run(command ...string) {
	n.t.Helper()
	out, err := exec.CommandContext(n.t.Context(), command[0], command[1:]...).CombinedOutput()
	require.NoError(n.t, err, "%s: %s", strings.Join(command, " "), out)
}

// A Host is a network namespace with a cable to its Network's switch.
type Host struct {
	// Address is the host's IP address.
	Address string

	network   *Network
	pid, port string
}

// AddHost returns a host that lasts as long as the test.
func (n *Network) AddHost() *Host {
	n.t.Helper()
	// A namespace lasts only while it has a process. This process is cat, so the echo of a
	// line shows that it has entered the namespace.
	holder := exec.CommandContext(n.t.Context(), "unshare", "--net", "cat")
	in, err := holder.StdinPipe()
	require.NoError(n.t, err)
	out, err := holder.StdoutPipe()
	require.NoError(n.t, err)
	require.NoError(n.t, holder.Start())
	n.t.Cleanup(func() { _ = holder.Wait() }) // the test's context has killed it
	_, err = io.WriteString(in, "\n")
	require.NoError(n.t, err)
	_, err = out.Read(make([]byte, 1))
	require.NoError(n.t, err)

	n.hosts++
	h := &Host{Address: fmt.Sprint("192.0.2.", n.hosts), network: n, pid: strconv.Itoa(holder.Process.Pid), port: fmt.Sprint("port", n.hosts)}
	n.run("ip", "link", "add", h.port, "up", "type", "veth", "peer", "name", "eth0", "netns", h.pid)
	n.run(h.Command("ip", "address", "add", h.Address+"/24", "dev", "eth0")...)
	n.run(h.Command("ip", "link", "set", "eth0", "up")...)
	n.run(h.Command("ip", "link", "set", "lo", "up")...)
	h.Heal()
	return h
}

// Command returns the command line that runs a program on the host.
func (h *Host) Command(program ...string) []string {
	return append([]string{"nsenter", "--net", "--target", h.pid}, program...)
}

// Cut drops all packets to and from the host, and tells neither side.
func (h *Host) Cut() { h.network.run("ip", "link", "set", h.port, "nomaster") }

// Heal undoes a Cut.
func (h *Host) Heal() { h.network.run("ip", "link", "set", h.port, "master", "switch") }
