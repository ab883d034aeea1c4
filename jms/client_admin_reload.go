package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxReportLines bounds each list of a report that crosses a link.
const maxReportLines = 1000

// ReloadResult reports what a reload has done. The entries of its lists are lines of text for
// people to read.
type ReloadResult struct {
	// Changed has what has been applied. Each line starts with a setting or a resource.
	Changed []string
	// NeedsRestart names the settings that differ from those that the node runs with, and
	// have not been applied.
	NeedsRestart []string
	// Undeclared names the resources that have left the configuration. The node still has them.
	Undeclared []string
	// Warnings report values that look like mistakes, and work that could not be finished.
	Warnings []string
	// Disconnected counts the connections that were ended because they are no longer trusted.
	Disconnected int
}

// Reload makes the node read its configuration again, by calling its [Config.OnReload]. Unlike most
// calls of an Admin, Reload goes to a replica itself and not to its replica set, and needs no
// leader.
//
// If the node refuses its configuration, nothing has changed. The error then joins an [ErrInvalid]
// for each mistake.
func (a *Admin) Reload(ctx context.Context) (ReloadResult, error) {
	reply, err := a.client.call(ctx, a.target, wire.Op{Kind: wire.Reload, Needs: []wire.Feature{wire.Reloads}})
	if err != nil {
		return ReloadResult{}, err
	}
	r := cmp.Or(reply.Reloaded, new(wire.ReloadResult))
	var mistakes []error
	for _, line := range reportLines(r.Refused) {
		mistakes = append(mistakes, &wire.Error{Code: wire.Invalid, Text: line})
	}
	return ReloadResult{
		Changed: reportLines(r.Changed), NeedsRestart: reportLines(r.NeedsRestart), Undeclared: reportLines(r.Undeclared),
		Warnings: reportLines(r.Warnings), Disconnected: int(r.Disconnected),
	}, errors.Join(mistakes...)
}

// reportLines shortens and cleans a list, so that a link can carry it and a terminal can show it.
func reportLines(all []string) (lines []string) {
	for i, line := range all {
		if i == maxReportLines-1 && len(all) > maxReportLines {
			return append(lines, fmt.Sprintf("and %d more", len(all)-i))
		}
		lines = append(lines, wire.Printable(line))
	}
	return lines
}
