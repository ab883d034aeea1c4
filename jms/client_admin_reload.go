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
	reply, err := a.client.call(ctx, a.target, wire.Op{Kind: wire.Reload, Needs: []wire.Feature{wire.Reloads}})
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
