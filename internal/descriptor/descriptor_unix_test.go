//go:build unix

package descriptor_test

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/internal/descriptor"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

const (
	limit       = 256
	stepTimeout = time.Minute
)

var childStores = flag.Int("child-stores", -1, "internal: how many stores a child process reserves")

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryListenerTurnsACrowdAwayAndLeavesTheStoreItsFiles(t *testing.T) {
	node := startNode(t, 0)
	require.Len(t, node.addresses, 11)
	for name, address := range node.addresses {
		disperse := gather(t, address)
		assert.GreaterOrEqual(t, node.ask("free"), 80+16, name)
		disperse()
		require.Eventually(t, func() bool { return node.ask("free") > 200 }, stepTimeout, 10*time.Millisecond, name)
	}
	assert.Less(t, node.ask("warnings"), 50, "of some 2,000 refusals")

	push := pattern.NewPush(socket.Config{})
	defer push.Close()
	require.NoError(t, push.Connect(node.addresses["socket"]))
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	defer cancel()
	assert.NoError(t, push.WaitPeers(ctx, 1))
}

func TestEachStoreIsLeftItsOwnFiles(t *testing.T) {
	node := startNode(t, 2)
	defer gather(t, node.addresses["socket"])()
	assert.GreaterOrEqual(t, node.ask("free"), 2*80)
}

func TestMetricsAreServedWhileClientsAreTurnedAway(t *testing.T) {
	node := startNode(t, 0)
	defer gather(t, node.addresses["stomp"])()
	response, err := http.Get("http://" + node.addresses["metrics"] + "/metrics")
	require.NoError(t, err)
	assert.Equal(t, http.StatusOK, response.StatusCode)
	assert.NoError(t, response.Body.Close())
}

func TestInprocPeersAreAdmittedWhileClientsAreTurnedAway(t *testing.T) {
	node := startNode(t, 0)
	defer gather(t, node.addresses["stomp"])()
	assert.Equal(t, 1, node.ask("inproc"))
}

func TestSilentConnectionsGiveTheirDescriptorsToAClient(t *testing.T) {
	node := startNode(t, 0)
	defer gather(t, node.addresses["socket"])()
	push := pattern.NewPush(socket.Config{RedialMax: 50 * time.Millisecond})
	defer push.Close()
	require.NoError(t, push.Connect(node.addresses["socket"]))
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	defer cancel()
	assert.NoError(t, push.WaitPeers(ctx, 1))
}

// gather opens more silent connections than the node has descriptors, and
// returns once the node has closed the last for want of one.
func gather(t *testing.T, address string) (disperse func()) {
	network := "tcp"
	if scheme, rest, found := strings.Cut(address, "://"); scheme == "ipc" {
		network, address = "unix", rest
	} else if found {
		address = strings.TrimSuffix(rest, "/")
	}
	var crowd []net.Conn
	for refused := false; !refused; {
		require.Less(t, len(crowd), limit+60, "%s turns nobody away", address)
		conn, err := net.Dial(network, address)
		require.NoError(t, err)
		crowd = append(crowd, conn)
		if len(crowd) >= limit+50 {
			require.NoError(t, conn.SetDeadline(time.Now().Add(time.Second)))
			_, err = conn.Read(make([]byte, 1))
			refused = errors.Is(err, io.EOF)
		}
	}
	return func() {
		for _, conn := range crowd {
			_ = conn.Close()
		}
	}
}

// A nodeProcess has few descriptors, and a listener of every kind.
type nodeProcess struct {
	t         *testing.T
	addresses map[string]string

	mu        sync.Mutex
	questions io.Writer
	answers   *bufio.Reader
}

// startNode runs the calling test again in a child, where it is the node.
func startNode(t *testing.T, stores int) *nodeProcess {
	if *childStores >= 0 {
		runNode(t)
		t.SkipNow()
	}
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.Command(self, "-test.run=^"+t.Name()+"$", fmt.Sprint("-child-stores=", stores))
	cmd.Stderr = os.Stderr
	questions, err := cmd.StdinPipe()
	require.NoError(t, err)
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	node := &nodeProcess{t: t, addresses: map[string]string{}, questions: questions, answers: bufio.NewReader(out)}
	t.Cleanup(func() {
		_ = questions.Close()
		rest, _ := io.ReadAll(node.answers)
		assert.NoError(t, cmd.Wait(), "%s", rest)
	})
	for {
		line, err := node.answers.ReadString('\n')
		require.NoError(t, err, node.addresses)
		name, address, found := strings.Cut(strings.TrimSpace(line), " ")
		if !found {
			return node
		}
		node.addresses[name] = address
	}
}

func (n *nodeProcess) ask(question string) (answer int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprintln(n.questions, question)
	_, err := fmt.Fscanln(n.answers, &answer)
	assert.NoError(n.t, err)
	return answer
}

// runNode prints its addresses and an empty line, and then answers questions.
func runNode(t *testing.T) {
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: limit, Max: limit}))
	for range *childStores {
		defer descriptor.ReserveStore()()
	}
	var warnings shortageWarnings
	log, certificate := slog.New(slog.NewTextHandler(&warnings, nil)), testenv.NewCertificate(t).TLS

	path := filepath.Join(t.TempDir(), "node.toml")
	require.NoError(t, os.WriteFile(path, []byte(`discovery.bind = "127.0.0.1:0"`), 0o600))
	file, err := config.Load(path)
	require.NoError(t, err)
	service, err := file.Open(config.Options{
		Node:    jms.Config{Logger: log, Server: socket.Config{TLS: certificate}},
		Bind:    []string{"tcp://127.0.0.1:*", "tls://127.0.0.1:*", "ws://127.0.0.1:*", "wss://127.0.0.1:*", "ipc://*"},
		Metrics: "127.0.0.1:0", Stomp: []string{"127.0.0.1:0"},
	})
	require.NoError(t, err)
	defer service.Close()
	for i, endpoint := range service.Node().Endpoints() {
		fmt.Println(fmt.Sprint("link", i), endpoint)
	}
	fmt.Println("stomp", service.Addresses()["stomp"])
	fmt.Println("metrics", service.Addresses()["metrics"])
	fmt.Println("gossip", service.Group().Address())

	pull := pattern.NewPull(socket.Config{Logger: log, HandshakeTimeout: time.Hour})
	defer pull.Close()
	endpoint, err := pull.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	fmt.Println("socket", endpoint)
	for name, wrap := range map[string]func(net.Listener) net.Listener{
		"adopted": func(l net.Listener) net.Listener { return l },
		"opaque":  func(l net.Listener) net.Listener { return opaqueListener{l} },
	} {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		endpoint, err := pull.BindListener(wrap(l))
		require.NoError(t, err)
		fmt.Println(name, endpoint)
	}
	fmt.Println()

	for questions := bufio.NewScanner(os.Stdin); questions.Scan(); {
		switch questions.Text() {
		case "warnings":
			fmt.Println(warnings.Load())
		case "inproc":
			fmt.Println(inprocPeers(t))
		default:
			fmt.Println(freeDescriptors())
		}
	}
}

// inprocPeers connects two sockets, and returns 1 if that works.
func inprocPeers(t *testing.T) int {
	pull, push := pattern.NewPull(socket.Config{}), pattern.NewPush(socket.Config{})
	defer pull.Close()
	defer push.Close()
	endpoint, err := pull.Bind("inproc://*")
	require.NoError(t, err)
	require.NoError(t, push.Connect(endpoint))
	ctx, cancel := context.WithTimeout(t.Context(), stepTimeout)
	defer cancel()
	if push.WaitPeers(ctx, 1) != nil {
		return 0
	}
	return 1
}

func freeDescriptors() (free int) {
	for fd := range limit {
		if syscall.Fstat(fd, new(syscall.Stat_t)) != nil {
			free++
		}
	}
	return free
}

// shortageWarnings counts the lines of a log that tell of too few descriptors.
type shortageWarnings struct{ atomic.Int64 }

func (w *shortageWarnings) Write(line []byte) (int, error) {
	if strings.Contains(string(line), "open files") {
		w.Add(1)
	}
	return len(line), nil
}

// An opaqueListener hides the descriptors of its connections.
type opaqueListener struct{ net.Listener }

func (l opaqueListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return struct{ net.Conn }{conn}, err
}
