package jms

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// maxReloads bounds the requests to reload that are running or waiting to run.
const maxReloads = 32

// reloads runs the requests to reload, one at a time.
type reloads struct {
	run     func(context.Context) (ReloadResult, error) // calls Config.OnReload; nil if there is none
	pending atomic.Int32
	mu      sync.Mutex // held while run runs, and while the node starts
}

// serveReload starts a reload and replies later. It cannot wait, since a reload itself waits for
// every link's handler, including the one that calls serveReload.
func (c *adminConn) serveReload(op, _ *wire.Op) error {
	s, id := c.server, op.ID
	switch {
	case s.term != nil:
		return wire.Invalid.Errorf("%s is the id of a replica set: each replica reloads by itself, so ask a replica", s.client.id)
	case s.reloads.run == nil:
		return wire.Unsupported.Errorf("node %s has no configuration to read again: its program has set no Config.OnReload", s.client.id)
	case s.reloads.pending.Add(1) > maxReloads:
		s.reloads.pending.Add(-1)
		return wire.InUse.Errorf("%d reloads are under way: try again", maxReloads)
	}
	s.running.Go(func() {
		reloaded := s.reload()
		s.reloads.pending.Add(-1)
		if id != 0 {
			c.link.Send(wire.Op{Kind: wire.Reply, ID: id, Reloaded: reloaded})
		}
	})
	return errRepliesLater
}

func (s *adminServer) reload() *wire.ReloadResult {
	s.reloads.mu.Lock()
	defer s.reloads.mu.Unlock()
	r, err := ReloadResult{}, s.Err()
	if err == nil {
		r, err = s.reloads.run(s.ctx)
	}
	if err != nil {
		return &wire.ReloadResult{Refused: reportLines(strings.Split(err.Error(), "\n"))}
	}
	return &wire.ReloadResult{
		Changed: reportLines(r.Changed), NeedsRestart: reportLines(r.NeedsRestart), Undeclared: reportLines(r.Undeclared),
		Warnings: reportLines(r.Warnings), Disconnected: int64(r.Disconnected),
	}
}
