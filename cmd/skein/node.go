package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
)

type nodeCommand struct {
	Dir      *string       `placeholder:"DIR" help:"Keep the node's id, declarations and messages there (default: in memory only)."`
	Bind     []string      `placeholder:"ENDPOINT" sep:"none" help:"Listen there. May repeat."`
	Peer     []string      `placeholder:"ENDPOINT" sep:"none" help:"Keep a link to that node. May repeat."`
	Queue    []string      `placeholder:"NAME" sep:"none" help:"Be a home of this queue. May repeat."`
	Topic    []string      `placeholder:"NAME" sep:"none" help:"Be a home of these topics, such as prices.#. May repeat."`
	Insecure bool          `help:"Listen beyond this machine with no authentication."`
	Security securityFlags `embed:""`
}

// Help follows the summary in --help.
func (*nodeCommand) Help() string {
	return `Runs until interrupted, and logs its links on standard error. The server's security flags are for --bind, and the client's for --peer.

Examples:

	skein node --dir data --bind tcp://127.0.0.1:7400 --queue orders --topic 'prices.#'
	skein node --dir data --bind 'tcp://*:7400' --queue orders --curve-secret-file node.key --curve-allow clients/`
}

// sides divides the security flags between listening and dialling.
func (c *nodeCommand) sides() (server, client securityFlags) {
	server, client = c.Security, c.Security
	server.CurveServer, server.PlainUser, server.PlainPasswordFile = serverKey{}, "", ""
	client.CurveAllow, client.PlainUsersFile = nil, ""
	return server, client
}

// Validate refuses a command line that cannot work.
func (c *nodeCommand) Validate(parsed *kong.Context) error {
	server, client := c.sides()
	dials := client.CurveServer.given || client.PlainUser != ""
	switch {
	case len(c.Bind)+len(c.Peer) == 0:
		return errors.New("give --bind or --peer")
	case c.Dir != nil && *c.Dir == "":
		return errors.New("--dir cannot be empty")
	case dials && len(c.Peer) == 0:
		return errors.New("--curve-server and --plain-user are for --peer")
	case len(c.Bind) == 0 && (c.Security.serves() || c.Insecure):
		return errors.New("--curve-allow, --plain-users-file, --origin and --insecure are for --bind")
	case !dials && len(c.Peer) > 0 && server.CurveSecretFile+server.PlainUsersFile != "":
		return errors.New("--peer needs the client's side too: --curve-server or --plain-user")
	}
	for _, name := range slices.Concat(c.Queue, c.Topic) {
		if kind, rest, found := strings.Cut(name, ":"); found && slices.Contains([]string{"queue", "topic"}, keyword([]byte(kind))) {
			return fmt.Errorf("--queue and --topic take a bare name: write %q, not %q", rest, name)
		}
	}
	return cmp.Or(server.check(parsed), client.check(parsed))
}

// Run serves until ctx ends or the node stops by itself.
func (c *nodeCommand) Run(ctx context.Context, std *streams) error {
	cfg := jms.Config{
		Peers: c.Peer, Insecure: c.Insecure, Logger: slog.New(slog.NewTextHandler(std.notes, nil)),
		Resources: jms.Resources{Queues: withDefaults(c.Queue), Topics: withDefaults(c.Topic)},
	}
	if c.Dir != nil {
		cfg.Dir = *c.Dir
	}
	server, client := c.sides()
	endpoints := slices.Concat(c.Bind, c.Peer)
	if len(c.Bind) > 0 {
		if err := server.apply(&cfg.Server, std, endpoints); err != nil {
			return err
		}
	}
	if len(c.Peer) > 0 {
		if err := client.apply(&cfg.Client, std, endpoints); err != nil {
			return err
		}
	}
	node, err := jms.Open(cfg)
	if err != nil {
		return err
	}
	defer node.Close()
	std.note("node %s", node.ID())
	if c.Dir == nil {
		std.note("messages end with this process: give --dir to keep them")
	}
	for _, endpoint := range c.Bind {
		addr, err := node.Bind(endpoint)
		if err != nil {
			return err
		}
		std.note("listening on %s", addr)
	}
	select {
	case <-node.Done():
		return node.Err()
	case <-ctx.Done():
		if err := node.Close(); err != nil {
			return &stopError{err}
		}
		return nil
	}
}

func withDefaults(names []string) map[string]jms.QueueConfig {
	configs := make(map[string]jms.QueueConfig)
	for _, name := range names {
		configs[name] = jms.QueueConfig{}
	}
	return configs
}
