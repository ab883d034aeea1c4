package rig

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strconv"
	"time"
)

// FreePorts returns n ports of 127.0.0.1 on which nothing listens. Replicas must know each
// other's ports before they start, so these are from below the range that systems give
// out: no connection takes one in the meantime. They are above the bands of the tests.
func FreePorts(n int) ([]string, error) {
	const first, count = 30_000, 2_768
	var ports []string
	for _, offset := range rand.Perm(count) {
		port := strconv.Itoa(first + offset)
		listener, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		if err := listener.Close(); err != nil {
			return nil, err
		}
		ports = append(ports, port)
		if len(ports) == n {
			return ports, nil
		}
	}
	return nil, fmt.Errorf("fewer than %d ports are free from %d to %d", n, first, first+count-1)
}

// Await calls try until it succeeds. If it has not within limit, the error has its last one.
func Await(ctx context.Context, limit time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return fmt.Errorf("not ready after %v, perhaps since the machine is busy: %w", limit, err)
			}
			return ctx.Err()
		}
	}
}

// Serve starts a server, which g's Context must kill, and returns its process id. If it
// ends first, so does the group, with the last of its output.
func (g *Group) Serve(name string, cmd *exec.Cmd) (pid int, _ error) {
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("%s: %w", name, err)
	}
	g.Start(name, func() error {
		err := cmd.Wait()
		return fmt.Errorf("%w: %q", cmp.Or(err, errors.New("it exited")), lastOf(out.Bytes()))
	})
	return cmd.Process.Pid, nil
}

func lastOf(output []byte) []byte { return bytes.TrimSpace(output[max(0, len(output)-1000):]) }

// AwaitPorts waits until something listens on each of some ports of 127.0.0.1.
func AwaitPorts(ctx context.Context, ports ...string) error {
	return Await(ctx, 3*time.Minute, func(ctx context.Context) error {
		for ; len(ports) > 0; ports = ports[1:] {
			conn, err := new(net.Dialer).DialContext(ctx, "tcp", "127.0.0.1:"+ports[0])
			if err != nil {
				return err
			}
			conn.Close()
		}
		return nil
	})
}
