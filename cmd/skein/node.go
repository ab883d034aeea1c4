package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

type nodeCommand struct {
	Dir        *string       `placeholder:"DIR" help:"Keep the node's id, declarations and messages there (default: in memory only)."`
	Bind       []string      `placeholder:"ENDPOINT" sep:"none" help:"Listen there. May repeat."`
	Peer       []string      `placeholder:"ENDPOINT" sep:"none" help:"Keep a link to that node. May repeat."`
	ReplicaSet replicaFlags  `embed:""`
	Queue      []string      `placeholder:"NAME" sep:"none" help:"Be a home of this queue, which keeps any settings that it has. May repeat."`
	Topic      []string      `placeholder:"NAME" sep:"none" help:"Be a home of these topics, such as prices.#, which keep any settings that they have. May repeat."`
	Config     *string       `placeholder:"FILE" help:"Open the node that this TOML file declares. The other flags add to it."`
	Check      bool          `help:"Check that file, print what it declares and any warnings, and exit."`
	CheckFiles bool          `help:"As --check, and also check the keys, users and certificates that the file names, as a reload would."`
	Metrics    *string       `placeholder:"HOST:PORT" help:"Serve Prometheus metrics there, at /metrics, and the probes /healthz and /readyz."`
	Stomp      []string      `placeholder:"HOST:PORT" sep:"none" help:"Serve STOMP clients there, on TCP and WebSocket; put tls:// first for TLS. May repeat."`
	AMQP       []string      `name:"amqp" placeholder:"HOST:PORT" sep:"none" help:"Serve AMQP 0-9-1 clients there; put tls:// first for TLS. May repeat."`
	Admin      bool          `help:"Let every admitted peer and client declare and administer."`
	Insecure   bool          `help:"Listen beyond this machine with no authentication."`
	SetUserID  bool          `name:"set-user-id" help:"Set JMSXUserID in each message to the user who sent it, or remove it if there is none."`
	Gateway    []string      `placeholder:"USER" sep:"none" help:"Let that user's node say whom its messages are from, as one that serves STOMP or AMQP does. May repeat."`
	Security   securityFlags `embed:""`
}

// Help follows the summary in --help.
func (*nodeCommand) Help() string {
	return `Runs until interrupted, and logs its links on standard error. SIGHUP, or "skein admin reload", makes it read its file, keys, users and certificates again. The server's security flags are for --bind, --stomp and --amqp, and the client's for --peer and --replicas.

With --replica and --replicas it is one replica of a replica set. The replica set forms once all its replicas run, and works while a majority does. The same flags serve the first start, a restart, and a start on an empty disk.

Examples:

	skein node --dir data --bind tcp://127.0.0.1:7400 --queue orders --topic 'prices.#'
	skein node --dir data --bind 'tcp://*:7400' --queue orders --curve-secret-file node.key --curve-allow clients/
	skein node --dir data --stomp 127.0.0.1:61613 --queue orders
	skein node --dir data --amqp 127.0.0.1:5672 --admin
	skein node --dir a --replica a --replicas a=tcp://127.0.0.1:7401,b=tcp://127.0.0.1:7402,c=tcp://127.0.0.1:7403 --queue orders
	skein node --config node.toml --metrics 127.0.0.1:9400`
}

// sides divides the security flags between listening and dialling.
func (c *nodeCommand) sides() (server, client securityFlags) {
	server, client = c.Security, c.Security
	server.CurveServer, server.CurveServerFile, server.PlainUser, server.PlainPasswordFile = serverKeys{}, nil, "", ""
	client.CurveAllow, client.PlainUsersFile = nil, ""
	return server, client
}

// Validate refuses a command line that cannot work.
func (c *nodeCommand) Validate(parsed *kong.Context) error {
	for flag, value := range map[string]*string{"--dir": c.Dir, "--config": c.Config, "--metrics": c.Metrics} {
		if value != nil && *value == "" {
			return fmt.Errorf("%s cannot be empty", flag)
		}
	}
	if slices.ContainsFunc(c.Gateway, func(user string) bool { return cleanName(user) == "" }) {
		return errors.New("--gateway cannot be empty")
	}
	if err := c.ReplicaSet.read(); err != nil {
		return err
	}
	server, client := c.sides()
	if c.Config == nil {
		if err := cmp.Or(c.checkReplica(), c.checkEndpoints(new(config.File).Plan(c.options()))); err != nil {
			return err
		}
		switch {
		case c.Check:
			return errors.New("--check needs --config")
		case c.CheckFiles:
			return errors.New("--check-files needs --config")
		case len(c.Gateway) > 0 && !c.SetUserID:
			return errors.New("--gateway needs --set-user-id")
		case !c.dials() && len(c.Peer) > 0 && server.CurveSecretFile+server.PlainUsersFile != "":
			return errors.New("--peer needs the client's side too: --curve-server or --plain-user")
		}
	}
	for _, name := range slices.Concat(c.Queue, c.Topic) {
		if kind, rest, found := strings.Cut(name, ":"); found && slices.Contains([]string{"queue", "topic"}, keyword([]byte(kind))) {
			return fmt.Errorf("--queue and --topic take a bare name: write %q, not %q", rest, name)
		}
		if err := lint.ForeignName(name); err != nil {
			return fmt.Errorf("--queue or --topic: %w", err)
		}
	}
	return cmp.Or(server.check(parsed), client.check(parsed))
}

func (c *nodeCommand) dials() bool { return c.Security.isCurveClient() || c.Security.PlainUser != "" }

// checkReplica refuses an incomplete set of flags for a replica. It is for a node that has
// no file to give the rest.
func (c *nodeCommand) checkReplica() error {
	serves := c.Security.CurveSecretFile+c.Security.PlainUsersFile != ""
	switch {
	case c.ReplicaSet.Replica == nil && len(c.ReplicaSet.Replicas) == 0:
		return nil
	case c.ReplicaSet.Replica == nil:
		return errors.New("--replicas needs --replica, the name of this replica")
	case len(c.ReplicaSet.Replicas) == 0:
		return errors.New("--replica needs --replicas, with NAME=ENDPOINT for every replica")
	case c.Dir == nil:
		return errors.New("--replica needs --dir, for this replica's copy")
	case serves && !c.dials():
		return errors.New("replicas dial each other, so --replicas needs the client's side too: --curve-server or --plain-user")
	case !serves && c.dials():
		return errors.New("replicas dial each other, so --replicas needs the server's side too: --curve-secret-file or --plain-users-file")
	}
	// The security flags are read later, so this checks only names and endpoints.
	options := c.options()
	err := new(config.File).Check(config.Options{Node: jms.Config{Dir: *c.Dir, Replica: options.Node.Replica, Replicas: options.Node.Replicas}})
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()[0]
	}
	return err
}

// bound returns the endpoints that the server's security flags are for.
func bound(plan config.Plan) []string { return slices.Concat(plan.Bind, plan.Stomp, plan.AMQP) }

// dialsOthers reports whether a node has a use for the client's security flags.
func dialsOthers(plan config.Plan) bool {
	return len(plan.Peers)+len(plan.Replicas) > 0 || plan.Gossips
}

// checkEndpoints refuses flags that the node would have no use for.
func (c *nodeCommand) checkEndpoints(plan config.Plan) error {
	listens, links := len(bound(plan))+len(plan.Replicas) > 0, dialsOthers(plan)
	switch {
	case !listens && !links && c.Config == nil:
		return errors.New("give --bind, --peer, --stomp, --amqp or --config")
	case c.dials() && !links:
		return errors.New("--curve-server and --plain-user are for --peer or --replicas")
	case !listens && (c.Security.serves() || c.Insecure):
		return errors.New("--curve-allow, --plain-users-file, --origin and --insecure are for --bind, --stomp or --amqp")
	case !listens && !c.dials() && c.Security.CurveSecretFile != "":
		return errors.New("--curve-secret-file is for --bind, or goes with --curve-server")
	}
	return nil
}

// Run serves until ctx ends or a part of the node stops by itself.
func (c *nodeCommand) Run(ctx context.Context, std *streams) (err error) {
	file := new(config.File)
	if c.Config != nil {
		if file, err = config.Load(*c.Config); err != nil {
			return lastMistake(std, err)
		}
	}
	options, err := c.optionsFor(file, std)
	if err != nil {
		return err
	}
	for _, name := range c.Queue {
		std.warn(inFlag("queue", nameWarning(jms.Queue(name))))
	}
	for _, pattern := range c.Topic {
		std.warn(inFlag("topic", nameWarning(jms.Topic(pattern))))
	}
	if c.Check || c.CheckFiles {
		return c.check(std, file, options)
	}
	service, err := file.Open(options)
	if err != nil {
		return lastMistake(std, err)
	}
	defer service.Close()
	announce(std, service, file.Plan(options))
	return serve(ctx, service)
}

// optionsFor returns what the flags add to a file. It reads the files that they name, and so
// does each reload.
func (c *nodeCommand) optionsFor(file *config.File, std *streams) (config.Options, error) {
	o := c.options()
	o.Node.Logger, o.KeyFiles = slog.New(slog.NewTextHandler(std.notes, nil)), c.keyFiles()
	o.Reread = func(file *config.File) (config.Options, error) { return c.optionsFor(file, std) }
	plan := file.Plan(o)
	err := cmp.Or(c.checkEndpoints(plan), c.secure(&o.Node, std, plan))
	return o, err
}

func (c *nodeCommand) options() config.Options {
	o := config.Options{Bind: c.Bind, Stomp: c.Stomp, AMQP: c.AMQP, Queues: c.Queue, Topics: c.Topic, Node: jms.Config{
		Peers: c.Peer, Insecure: c.Insecure, SetUserID: c.SetUserID, Replicas: c.ReplicaSet.endpoints,
	}}
	for _, user := range c.Gateway {
		o.Node.Gateways = append(o.Node.Gateways, cleanName(user))
	}
	if c.Dir != nil {
		o.Node.Dir = *c.Dir
	}
	if c.ReplicaSet.Replica != nil {
		o.Node.Replica = *c.ReplicaSet.Replica
	}
	if c.Metrics != nil {
		o.Metrics = *c.Metrics
	}
	if c.Admin {
		o.Node.Authorize = func(jms.Access) error { return nil }
	}
	return o
}

// secure reads the files that the security flags name.
func (c *nodeCommand) secure(cfg *jms.Config, std *streams, plan config.Plan) error {
	server, client := c.sides()
	if !c.dials() {
		client.CurveSecretFile = ""
	}
	endpoints := slices.Concat(bound(plan), plan.Peers, slices.Collect(maps.Values(plan.Replicas)))
	if len(bound(plan)) > 0 {
		if err := server.applyToNode(&cfg.Server, std, endpoints); err != nil {
			return err
		}
	}
	if dialsOthers(plan) {
		return client.apply(&cfg.Client, std, endpoints)
	}
	return nil
}

func announce(std *streams, service *config.Service, plan config.Plan) {
	std.note("node %s", service.Node().ID())
	if plan.Replica != "" {
		std.note("replica %s of the replica set of %s", plan.Replica, strings.Join(slices.Sorted(maps.Keys(plan.Replicas)), ", "))
	}
	if plan.Dir == "" {
		std.note("messages end with this process: give --dir to keep them")
	}
	if len(plan.Bind)+len(plan.Peers) == 0 && !plan.Gossips {
		std.note("no other node can reach this one: give --bind or --peer")
	}
	addresses := service.Addresses()
	for _, part := range slices.Sorted(maps.Keys(addresses)) {
		std.note("%s at %s", part, addresses[part])
	}
	for _, endpoint := range service.Node().Endpoints() {
		std.note("listening on %s", endpoint)
	}
}

// lastMistake prints all but the last of a file's mistakes, and returns the last for the
// caller to print, so that each mistake has a line of its own.
func lastMistake(std *streams, err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if _, located := errors.AsType[*config.Error](err); !ok || !located {
		return err
	}
	mistakes := joined.Unwrap()
	for _, mistake := range mistakes[:len(mistakes)-1] {
		printError(std.notes, mistake)
	}
	return mistakes[len(mistakes)-1]
}
