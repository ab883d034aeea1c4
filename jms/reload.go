package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// maxReloads bounds the requests to reload that run or wait their turn.
	maxReloads = 32
	// maxReportLines bounds each list of a report that crosses a link.
	maxReportLines = 1000
)

// ReloadResult tells what a reload has done. Its items are lines for people.
type ReloadResult struct {
	// Changed has what has been applied. Each line starts with a setting or a resource.
	Changed []string
	// NeedsRestart names the settings that differ from those that the node runs with, and
	// have not been applied.
	NeedsRestart []string
	// Undeclared names the resources that have left the configuration. The node still has them.
	Undeclared []string
	// Warnings tell of doubtful values, and of what could not be finished.
	Warnings []string
	// Disconnected counts the connections that were ended because they are no longer trusted.
	Disconnected int
}

// Reload has the node read its configuration again, by its [Config.OnReload]. Unlike the
// other calls, it goes to a member of a replica set itself, and needs no leader.
//
// If the node refuses its configuration, nothing has changed. The error then joins an
// [ErrInvalid] for each mistake.
func (a *Admin) Reload(ctx context.Context) (ReloadResult, error) {
	reply, err := a.node.call(ctx, a.target, wire.Op{Kind: wire.Reload, Needs: []wire.Feature{wire.Reloads}})
	if err != nil {
		return ReloadResult{}, err
	}
	r := cmp.Or(reply.Reloaded, new(wire.Reloaded))
	var mistakes []error
	for _, line := range reportLines(r.Refused) {
		mistakes = append(mistakes, &wire.Error{Code: wire.Invalid, Text: line})
	}
	return ReloadResult{
		Changed: reportLines(r.Changed), NeedsRestart: reportLines(r.NeedsRestart), Undeclared: reportLines(r.Undeclared),
		Warnings: reportLines(r.Warnings), Disconnected: int(r.Disconnected),
	}, errors.Join(mistakes...)
}

// serveReload replies later, since a reload waits for the link that asks, among others.
func (c *conn) serveReload(op, _ *wire.Op) error {
	n, id := c.node, op.ID
	switch {
	case n.term != nil:
		return wire.Invalid.Errorf("%s is the id of a replica set: each member reloads by itself, so ask a member", n.ID())
	case n.reloads.run == nil:
		return wire.Unsupported.Errorf("node %s has no configuration to read again: its program has set no Config.OnReload", n.ID())
	case n.reloads.asked.Add(1) > maxReloads:
		n.reloads.asked.Add(-1)
		return wire.InUse.Errorf("%d reloads are under way: try again", maxReloads)
	}
	n.running.Go(func() {
		reloaded := n.reload()
		n.reloads.asked.Add(-1)
		if id != 0 {
			c.link.Send(wire.Op{Kind: wire.Reply, ID: id, Reloaded: reloaded})
		}
	})
	return errRepliesLater
}

func (n *Node) reload() *wire.Reloaded {
	n.reloads.turn.Lock()
	defer n.reloads.turn.Unlock()
	r, err := ReloadResult{}, n.Err()
	if err == nil {
		r, err = n.reloads.run(n.ctx, n)
	}
	if err != nil {
		return &wire.Reloaded{Refused: reportLines(strings.Split(err.Error(), "\n"))}
	}
	return &wire.Reloaded{
		Changed: reportLines(r.Changed), NeedsRestart: reportLines(r.NeedsRestart), Undeclared: reportLines(r.Undeclared),
		Warnings: reportLines(r.Warnings), Disconnected: int64(r.Disconnected),
	}
}

// reportLines makes a list fit for a link and for a terminal.
func reportLines(all []string) (lines []string) {
	for i, line := range all {
		if i == maxReportLines-1 && len(all) > maxReportLines {
			return append(lines, fmt.Sprintf("and %d more", len(all)-i))
		}
		lines = append(lines, wire.Printable(line))
	}
	return lines
}
