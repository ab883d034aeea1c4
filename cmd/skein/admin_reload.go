package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
)

type reloadCommand struct{}

// Help follows the summary in --help.
func (*reloadCommand) Help() string {
	return `Does what SIGHUP does, and tells the outcome: what has changed, and what needs a restart. If the node refuses its files, nothing has changed, and the command fails with the reasons.

It acts on the one node at --peer. Each replica reloads by itself, and needs no leader for that.

Example:

	skein admin reload --peer tcp://127.0.0.1:7400`
}

// A reloadResult is the outcome of a reload. Its lists are never nil, so that JSON has no null.
type reloadResult struct {
	Node         string   `json:"node"`
	Reloaded     bool     `json:"reloaded"`
	Errors       []string `json:"errors"`
	Changed      []string `json:"changed"`
	NeedsRestart []string `json:"needs_restart"`
	Undeclared   []string `json:"undeclared"`
	Warnings     []string `json:"warnings"`
	Disconnected int      `json:"disconnected"`
}

// Run reloads the node.
func (*reloadCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	switch {
	case admin.Target.Dir != "":
		return errors.New("only a running node reloads: give --peer, and no --dir")
	case len(admin.Target.Peer) > 1:
		return errors.New("each node reloads by itself, even in a replica set: give one --peer at a time")
	}
	var result reloadResult
	err := admin.doAt(ctx, std, dialNode, func(ctx context.Context, r remote) error {
		done, err := r.Reload(ctx)
		result = reloadResult{
			Node: r.id, Reloaded: err == nil, Errors: []string{}, Changed: orNone(done.Changed), NeedsRestart: orNone(done.NeedsRestart),
			Undeclared: orNone(done.Undeclared), Warnings: orNone(done.Warnings), Disconnected: done.Disconnected,
		}
		if errors.Is(err, jms.ErrOutcomeUnknown) {
			return fmt.Errorf("%w: the node's log tells how the reload went; one that revokes this command's own key or password ends its link", err)
		}
		mistakes, refused := err.(interface{ Unwrap() []error })
		if !refused || !errors.Is(err, jms.ErrInvalid) {
			return err
		}
		for _, mistake := range mistakes.Unwrap() {
			result.Errors = append(result.Errors, mistake.Error())
		}
		return nil
	})
	if err != nil {
		return err
	}
	return result.print(std, admin.jsonFlag)
}

// dialNode reaches the node at an endpoint itself, and not the replica set that the node
// may be in.
func dialNode(ctx context.Context, node *jms.Node, endpoints []string) (remote, error) {
	c := dial(ctx, node, endpoints[0])
	return remoteAt(node, contact{id: c.id}), c.err
}

func orNone(lines []string) []string { return append([]string{}, lines...) }

func (r reloadResult) print(std *streams, format jsonFlag) error {
	for _, line := range r.Warnings {
		std.warn(errors.New(line))
	}
	if err := format.listing(std, r); err != nil || len(r.Errors) == 0 {
		return err
	}
	last := len(r.Errors) - 1
	for _, line := range r.Errors[:last] {
		std.note("%s", line)
	}
	return fmt.Errorf("%s (the reload was refused, and nothing has changed)", r.Errors[last])
}

// String returns the lines for standard output.
func (r reloadResult) String() string {
	if !r.Reloaded {
		return ""
	}
	var text strings.Builder
	list := func(label string, lines []string) {
		for _, line := range lines {
			fmt.Fprintf(&text, "%s: %s\n", label, printable(line))
		}
	}
	list("changed", r.Changed)
	list("needs a restart", r.NeedsRestart)
	list("no longer in the file, and kept", r.Undeclared)
	fmt.Fprintf(&text, "reloaded node %s: %s, %s ended\n", r.Node, plural(uint64(len(r.Changed)), "change"), plural(uint64(r.Disconnected), "connection"))
	return text.String()
}
