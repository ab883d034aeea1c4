package jms_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

// homeProcess is a home in a second process, and a client that is linked to it.
type homeProcess struct {
	cmd      *exec.Cmd
	client   *jms.Node
	admin    *jms.Admin
	endpoint string
}

func startHomeProcess(b *testing.B, dir string) *homeProcess {
	cmd := exec.CommandContext(b.Context(), os.Args[0], "-test.run=^$", "-test.bench=^BenchmarkBacklog$", "-backlog-home="+dir)
	cmd.Stderr = os.Stderr
	_, err := cmd.StdinPipe() // the home exits when this process does
	require.NoError(b, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	line, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(b, err)

	addr := strings.TrimSpace(line)
	client, err := jms.Open(jms.Config{Peers: []string{addr}})
	require.NoError(b, err)
	home := &homeProcess{cmd: cmd, client: client, endpoint: addr}
	b.Cleanup(home.kill)
	id, err := client.WaitPeer(b.Context(), addr)
	require.NoError(b, err)
	home.admin = client.Admin(id)
	return home
}

func serveBacklog(b *testing.B, dir string) {
	home, err := jms.Open(jms.Config{
		Dir: dir, Bind: "tcp://127.0.0.1:*",
		Authorize: func(jms.Access) error { return nil },
		Resources: jms.Resources{Queues: map[string]jms.QueueConfig{backlogQueue.Name(): {}}},
	})
	require.NoError(b, err)
	fmt.Println(home.Endpoints()[0])
	_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the parent has gone
	require.NoError(b, home.Close())
	b.SkipNow()
}

// kill may be called again, so its errors say nothing.
func (h *homeProcess) kill() {
	_ = h.cmd.Process.Kill()
	_ = h.cmd.Wait()
	_ = h.client.Close()
}

// peakMemory is the most that has been resident, in MiB.
func (h *homeProcess) peakMemory(b *testing.B) float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", h.cmd.Process.Pid))
	require.NoError(b, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes float64
	_, err = fmt.Sscan(rest, &kibibytes)
	require.NoError(b, err)
	return kibibytes / 1024
}

// watchDisk returns the highest diskUsed that it saw before ctx ended.
func watchDisk(ctx context.Context, dir string) (peak float64) {
	for tick := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return peak
		case <-tick:
			peak = max(peak, diskUsed(dir))
		}
	}
}

// diskUsed is the size of the files under dir, in MiB. It passes over those
// that the home deletes meanwhile.
func diskUsed(dir string) (used float64) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			used += diskUsed(dir + "/" + entry.Name())
		} else if info, err := entry.Info(); err == nil {
			used += float64(info.Size()) / mebibyte
		}
	}
	return used
}
