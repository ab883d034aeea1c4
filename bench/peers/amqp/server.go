package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skeinmq/skein/bench/peers/internal/rig"
)

const skein, rabbit = "Skein", "RabbitMQ"

// A server is a process with an AMQP port.
type server struct {
	name, port string
	pid        int
}

func startNode(g *rig.Group, program, dir string) (_ *server, err error) {
	program = strings.TrimSpace(program)
	if program == "" {
		if program, err = buildSkein(g.Context, dir); err != nil {
			return nil, err
		}
	}
	ports, err := rig.FreePorts(1)
	if err != nil {
		return nil, err
	}
	pid, err := g.Serve("skein node",
		exec.CommandContext(g.Context, program, "node", "--dir", filepath.Join(dir, "node"), "--amqp", "127.0.0.1:"+ports[0], "--admin"))
	if err != nil {
		return nil, err
	}
	return &server{skein, ports[0], pid}, rig.AwaitPorts(g.Context, ports[0])
}

// buildSkein builds the command in its own module, whose requirements this one has only some of.
func buildSkein(ctx context.Context, dir string) (program string, err error) {
	if program, err = filepath.Abs(filepath.Join(dir, "skein")); err != nil {
		return "", err
	}
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/skeinmq/skein").Output()
	if err != nil {
		return "", fmt.Errorf("run this in bench/peers, or name the command with --skein: go list: %w", err)
	}
	out, err := exec.CommandContext(ctx, "go", "-C", string(bytes.TrimSpace(root)), "build", "-o", program, "./cmd/skein").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("build the skein command: %w: %q", err, out)
	}
	return program, nil
}

func startRabbitMQ(g *rig.Group, program, dir string) (*server, error) {
	r, err := rig.NewRabbitMQ(program, dir, "rabbit")
	if err != nil {
		return nil, err
	}
	pids, err := r.Start(g)
	if err != nil {
		return nil, err
	}
	s := &server{rabbit, r.AMQPPorts[0], pids[0]}
	// A script in between would have none of the server's CPU time.
	if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", s.pid)); !bytes.HasPrefix(name, []byte("beam")) {
		return nil, fmt.Errorf("%q became %q, and not Erlang's machine", program, bytes.TrimSpace(name))
	}
	return s, nil
}

// dial returns a connection that ends with ctx, since the library's calls take no context.
func (s *server) dial(ctx context.Context) (*amqp.Connection, error) {
	conn, err := amqp.Dial("amqp://guest:guest@127.0.0.1:" + s.port + "/")
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	}
	return conn, err
}

func (s *server) version(ctx context.Context) (string, error) {
	conn, err := s.dial(ctx)
	if err != nil {
		return "", err
	}
	return rig.RabbitMQVersion(conn.Properties), conn.Close()
}

// quiet waits until the server uses at most a twentieth of a core, and returns its CPU time
// so far. What a server puts off, such as compaction, is thus counted, and slows no other run.
func (s *server) quiet(ctx context.Context) (time.Duration, error) {
	const interval = 20 * tick
	used, _, err := usage(s.pid)
	for deadline := time.Now().Add(extraTime); err == nil; {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return 0, ctx.Err()
		}
		before := used
		used, _, err = usage(s.pid)
		if used-before <= tick {
			break
		}
		if time.Now().After(deadline) {
			return 0, fmt.Errorf("the server is still busy after %v with nothing to do", extraTime)
		}
	}
	return used, err
}

// tick is the unit of CPU time in /proc.
const tick = 10 * time.Millisecond

// usage returns a process's CPU time, in the kernel too, and its resident bytes.
func usage(pid int) (cpu time.Duration, resident int64, _ error) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return 0, 0, fmt.Errorf("this comparison needs Linux's /proc: %w", err)
	}
	// The second field is the program's name, in brackets, which may have spaces.
	const first, userTime, systemTime, pages = 3, 14, 15, 24
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= pages-first {
		return 0, 0, errors.New("/proc is not as Linux has it")
	}
	field := func(number int) int64 {
		n, parseErr := strconv.ParseInt(fields[number-first], 10, 64)
		err = errors.Join(err, parseErr)
		return n
	}
	cpu, resident = time.Duration(field(userTime)+field(systemTime))*tick, field(pages)*int64(os.Getpagesize())
	return cpu, resident, err
}

// memoryWithIdle returns the server's resident bytes as it is, and then with some idle
// connections. Each has a channel, on which one persistent message has been confirmed.
func (s *server) memoryWithIdle(ctx context.Context, connections int) (before, after int64, err error) {
	resident := func() (int64, error) {
		if _, err := s.quiet(ctx); err != nil {
			return 0, err
		}
		_, size, err := usage(s.pid)
		return size, err
	}
	if before, err = resident(); err != nil {
		return 0, 0, err
	}
	ctx, closeAll := context.WithTimeout(ctx, extraTime)
	defer closeAll()
	var last *client
	for range connections {
		if last, err = s.open(ctx, "idle", true); err != nil {
			return 0, 0, err
		}
		if err := last.publish(ctx, 0, 1); err != nil {
			return 0, 0, err
		}
	}
	if after, err = resident(); err != nil {
		return 0, 0, err
	}
	return before, after, last.remove(connections)
}
