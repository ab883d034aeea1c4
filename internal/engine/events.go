package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// report tells the user of an event. It is called without the lock.
func report(ctx context.Context, cfg *socket.Config, e socket.Event) {
	if e.Err == nil || errors.Is(e.Err, io.EOF) || errors.Is(e.Err, net.ErrClosed) {
		reportAt(ctx, cfg, slog.LevelInfo, e)
	} else {
		reportAt(ctx, cfg, slog.LevelWarn, e)
	}
}

func reportAt(ctx context.Context, cfg *socket.Config, level slog.Level, e socket.Event) {
	if cfg.Logger.Enabled(ctx, level) {
		attrs := []slog.Attr{slog.String("endpoint", e.Peer.Endpoint)}
		if e.Peer.Address != "" {
			attrs = append(attrs, slog.String("address", e.Peer.Address))
		}
		if e.Peer.Identity != "" {
			attrs = append(attrs, slog.String("identity", e.Peer.Identity))
		}
		if e.Err != nil {
			attrs = append(attrs, slog.Any("cause", e.Err))
		}
		cfg.Logger.LogAttrs(ctx, level, string(e.Kind), attrs...)
	}
	if cfg.OnEvent != nil {
		cfg.OnEvent(e)
	}
}

// reportFailure reports a connection that failed before it could carry messages, unless the
// only cause is that its endpoint was removed. It is called without the lock.
func (e *endpoint) reportFailure(kind socket.EventKind, info *socket.Peer, err error) {
	if e.ctx.Err() != nil {
		return
	}
	s, level := e.s, slog.LevelWarn
	switch {
	case kind == socket.AcceptFailed || !e.dials() && errors.Is(err, socket.ErrLimit):
		level, _ = e.refusals.Next()
	case errors.Is(err, security.ErrWrongServerKey) && mechanism.IsServer(s.cfg.Security):
		// This is normal for a client that trusts several keys.
		level, _ = e.wrongKeys.Next()
		level = min(level, slog.LevelInfo)
	}
	s.mu.Lock()
	if e.dials() && e.failure == err.Error() {
		level = slog.LevelDebug // a redial that failed as the last one did
	}
	e.failure, s.peers.lastFailure = err.Error(), fmt.Errorf("%s: %w", e.name, err)
	s.role.failed(s.peers.lastFailure)
	s.mu.Unlock()
	reportAt(s.ctx, &s.cfg, level, socket.Event{Kind: kind, Peer: info, Err: err})
}
