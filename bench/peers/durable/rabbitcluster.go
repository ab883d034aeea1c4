package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/skeinmq/skein/internal/rabbitmq"
)

// findRabbitMQ returns the path of the rabbitmq-server that was named, or else of the one on
// PATH. If none was named and PATH has none, the path is empty.
func findRabbitMQ(named string) (string, error) {
	path, err := rabbitmq.Find(named)
	if strings.TrimSpace(named) == "" && errors.Is(err, exec.ErrNotFound) {
		return "", nil
	}
	if err != nil {
		return "", fmt.Errorf("--rabbitmq must name the program rabbitmq-server: %w", err)
	}
	return path, nil
}

// rabbitNodes is three RabbitMQ nodes, and the epmd through which they find each other. As
// JSON, it is the address that the second process prints.
type rabbitNodes struct {
	rabbitmq.Site
	AMQPPorts []string // in the order of members
}

// serveRabbitMQ runs the nodes until ctx ends, or one of them does.
func serveRabbitMQ(ctx context.Context, program, dir string, ready func(addr string)) error {
	ports, err := freePorts(1 + len(members))
	if err != nil {
		return err
	}
	if dir, err = filepath.Abs(dir); err != nil { // the program may change its directory
		return err
	}
	r := rabbitNodes{Site: rabbitmq.Site{Program: program, Dir: dir, EpmdPort: ports[0]}, AMQPPorts: ports[1:]}
	addr, err := json.Marshal(r)
	if err != nil {
		return err
	}
	if err := r.writeFiles(); err != nil {
		return err
	}
	g := newGroup(ctx)
	g.start("epmd", func() error { return keepRunning(r.Command(g.ctx, "epmd")) })
	g.start("wait for RabbitMQ", func() error {
		if err := awaitPorts(g.ctx, r.EpmdPort); err != nil {
			return err
		}
		for _, member := range members {
			g.start("node "+member, func() error { return keepRunning(r.Node(g.ctx, member)) })
		}
		// A node opens its port last, once it has joined the others.
		if err := awaitPorts(g.ctx, r.AMQPPorts...); err != nil {
			return err
		}
		ready(string(addr))
		return nil
	})
	return g.wait()
}

func (r rabbitNodes) writeFiles() error {
	var cluster strings.Builder
	cluster.WriteString("cluster_formation.peer_discovery_backend = classic_config\n")
	for i, member := range members {
		fmt.Fprintf(&cluster, "cluster_formation.classic_config.nodes.%d = %s\n", i+1, rabbitmq.NodeName(member))
	}
	settings := map[string]string{}
	for i, member := range members {
		settings[member] = cluster.String() + "listeners.tcp.1 = 127.0.0.1:" + r.AMQPPorts[i] + "\n"
	}
	return r.WriteFiles(settings)
}

// eval returns what Erlang expressions print, on a node that does not listen.
func (r rabbitNodes) eval(ctx context.Context, expressions string) (string, error) {
	out, err := r.Command(ctx, "erl", "-noinput", "-sname", rabbitmq.NodeName("check"), "-dist_listen", "false",
		"-eval", expressions+", halt().").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("erl: %w: %q", err, lastOf(out))
	}
	return string(out), nil
}

// keepRunning runs a server, and says why it ended.
func keepRunning(cmd *exec.Cmd) error {
	out, err := cmd.CombinedOutput()
	return fmt.Errorf("%w: %q", cmp.Or(err, errors.New("it exited")), lastOf(out))
}

func lastOf(output []byte) []byte { return bytes.TrimSpace(output[max(0, len(output)-1000):]) }

func awaitPorts(ctx context.Context, ports ...string) error {
	return await(ctx, 3*time.Minute, func(ctx context.Context) error {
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
