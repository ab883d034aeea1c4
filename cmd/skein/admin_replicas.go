package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// A replicaList is a replica set as one of its replicas reports it.
type replicaList jms.ReplicaSetStats

func (l replicaList) String() string {
	return strings.Join(append([]string{l.title()}, l.table().lines(0)...), "\n") + "\n"
}

func (l replicaList) title() string {
	return printable(fmt.Sprintf("replica set %s, as %s sees it in term %d: %s", cmp.Or(l.ID, "(not formed)"), l.Replica, l.Term, l.state()))
}

// state says which replica leads, or why none does.
func (l replicaList) state() string {
	state := "no leader"
	if l.Leader != "" {
		state = "leader " + l.Leader
	}
	return strings.TrimSuffix(state+": "+l.NoLeaderReason, ": ")
}

func (l replicaList) table() *table {
	t := newTable("REPLICA", "ENDPOINT", "ROLE", ">INDEX", ">LAG", "NOTE")
	for _, r := range l.Replicas {
		t.add(r.Name, r.Endpoint, r.Role, r.Index, r.Lag, r.Note)
	}
	return t
}

// replicaArgument names a replica, and where it is to run.
type replicaArgument struct {
	Replica string `arg:"" name:"name=endpoint" help:"Such as d=tcp://127.0.0.1:7404."`

	name, endpoint string
}

// Validate refuses a command line that cannot work.
func (a *replicaArgument) Validate() (err error) {
	a.name, a.endpoint, err = cutReplica(a.Replica)
	if err == nil && strings.Contains(a.endpoint, ",") {
		return errors.New("a replica set changes by one replica at a time: give one NAME=ENDPOINT")
	}
	return err
}

// place calls the method that gives the replica a place in the replica set, and then says
// what is left for the user to do.
func (a *replicaArgument) place(ctx context.Context, std *streams, admin *adminCommand, done confirmation, dir string,
	call func(*jms.Admin, context.Context, string, string) error,
) error {
	std.warn(lint.Endpoint(a.endpoint))
	err := admin.change(ctx, std, done, func(ctx context.Context, r remote) error {
		return call(r.Admin, ctx, a.name, a.endpoint)
	})
	if err == nil {
		std.note(`run it with --replica %s, %s=%s among its --replicas, and %s; it votes once "skein admin list replicas" shows it as a follower`,
			a.name, a.name, a.endpoint, dir)
	}
	return err
}

type addCommand struct {
	Replica addReplicaCommand `cmd:"" help:"Give a new replica a place in the replica set. It is sent a copy, and then votes."`
}

type addReplicaCommand struct{ replicaArgument }

// Help follows the summary in --help.
func (*addReplicaCommand) Help() string {
	return `The new replica may start before or after this. The others need no restart, since the replica set stores its replicas.

Example:

	skein admin add replica d=tcp://127.0.0.1:7404 --peer tcp://127.0.0.1:7401`
}

// Run adds the replica.
func (c *addReplicaCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	done := confirmation{fmt.Sprintf("added replica %s at %s", c.name, c.endpoint), object{"added", c.name, "endpoint", c.endpoint}}
	return c.place(ctx, std, admin, done, "an empty --dir", (*jms.Admin).AddReplica)
}

type replaceCommand struct {
	Replica replaceReplicaCommand `cmd:"" help:"Give a replica's place to one that runs at another endpoint."`
}

type replaceReplicaCommand struct{ replicaArgument }

// Help follows the summary in --help.
func (*replaceReplicaCommand) Help() string {
	return `The old replica keeps its vote until the new one has caught up. A replica that starts again at its old endpoint, even with an empty directory, needs no command.

Example:

	skein admin replace replica c=tcp://127.0.0.1:7405 --peer tcp://127.0.0.1:7401`
}

// Run starts to replace the replica.
func (c *replaceReplicaCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	done := confirmation{fmt.Sprintf("replica %s moves to %s", c.name, c.endpoint), object{"replaced", c.name, "endpoint", c.endpoint}}
	return c.place(ctx, std, admin, done, "its own --dir or an empty one", (*jms.Admin).ReplaceReplica)
}

type removeCommand struct {
	Replica removeReplicaCommand `cmd:"" help:"Take a replica out of the replica set."`
}

type removeReplicaCommand struct {
	Name string `arg:"" help:"The replica's name, as \"list replicas\" shows it."`
}

// Help follows the summary in --help.
func (*removeReplicaCommand) Help() string {
	return `Refuses to leave fewer than three replicas that vote, or too few reachable ones for a majority.

Example:

	skein admin remove replica d --peer tcp://127.0.0.1:7401`
}

// Validate refuses a command line that cannot work.
func (c *removeReplicaCommand) Validate() error {
	if name := replicaName(c.Name); name == "" || strings.ContainsAny(name, "=:") {
		return errors.New(`give only the replica's name, as "list replicas" shows it`)
	}
	return nil
}

// Run removes the replica.
func (c *removeReplicaCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	name := replicaName(c.Name)
	done := confirmation{"removed replica " + name, object{"removed", name}}
	err := admin.change(ctx, std, done, func(ctx context.Context, r remote) error { return r.RemoveReplica(ctx, name) })
	if err == nil {
		std.note("stop that replica, and delete its directory")
	}
	return err
}
