package rig

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skeinmq/skein/internal/rabbitmq"
)

// RabbitMQ is a cluster of nodes with the stock settings and no plugins.
type RabbitMQ struct {
	rabbitmq.Site
	Nodes     []string
	AMQPPorts []string // in the order of Nodes
}

// NewRabbitMQ chooses ports for some nodes, and writes their settings in dir.
func NewRabbitMQ(program, dir string, nodes ...string) (RabbitMQ, error) {
	ports, err := FreePorts(1 + len(nodes))
	if err != nil {
		return RabbitMQ{}, err
	}
	if dir, err = filepath.Abs(dir); err != nil {
		return RabbitMQ{}, err
	}
	r := RabbitMQ{rabbitmq.Site{Program: program, Dir: dir, EpmdPort: ports[0]}, nodes, ports[1:]}
	var cluster strings.Builder
	cluster.WriteString("cluster_formation.peer_discovery_backend = classic_config\n")
	for i, node := range nodes {
		fmt.Fprintf(&cluster, "cluster_formation.classic_config.nodes.%d = %s\n", i+1, rabbitmq.NodeName(node))
	}
	settings := map[string]string{}
	for i, node := range nodes {
		settings[node] = cluster.String() + "listeners.tcp.1 = 127.0.0.1:" + r.AMQPPorts[i] + "\n"
	}
	return r, r.WriteFiles(settings)
}

// Start runs the nodes in g, and returns their process ids once they are ready.
func (r RabbitMQ) Start(g *Group) (pids []int, _ error) {
	if _, err := g.Serve("epmd", r.Command(g.Context, "epmd")); err != nil {
		return nil, err
	}
	if err := AwaitPorts(g.Context, r.EpmdPort); err != nil {
		return nil, err
	}
	for _, node := range r.Nodes {
		pid, err := g.Serve("RabbitMQ's node "+node, r.Node(g.Context, node))
		if err != nil {
			return nil, err
		}
		pids = append(pids, pid)
	}
	// A node opens its port last, once it has joined the others.
	return pids, AwaitPorts(g.Context, r.AMQPPorts...)
}

// Eval returns what Erlang expressions print, on a node that does not listen.
func (r RabbitMQ) Eval(ctx context.Context, expressions string) (string, error) {
	out, err := r.Command(ctx, "erl", "-noinput", "-sname", rabbitmq.NodeName("check"), "-dist_listen", "false",
		"-eval", expressions+", halt().").CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("erl: %w: %q", err, lastOf(out))
	}
	return string(out), nil
}

// RabbitMQVersion returns what a RabbitMQ says of itself in the properties of a connection.
func RabbitMQVersion(properties map[string]any) string {
	return fmt.Sprintf("RabbitMQ %v on %v", properties["version"], properties["platform"])
}
