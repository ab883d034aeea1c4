package engine

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/skeinmq/skein/socket"
)

// report tells the user of an event. It is called without the lock.
func (s *Socket) report(e socket.Event) {
	if e.Err == nil || errors.Is(e.Err, io.EOF) || errors.Is(e.Err, net.ErrClosed) {
		s.reportAt(slog.LevelInfo, e)
	} else {
		s.reportAt(slog.LevelWarn, e)
	}
}

func (s *Socket) reportAt(level slog.Level, e socket.Event) {
	if s.cfg.Logger.Enabled(s.ctx, level) {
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
		s.cfg.Logger.LogAttrs(s.ctx, level, string(e.Kind), attrs...)
	}
	if s.cfg.OnEvent != nil {
		s.cfg.OnEvent(e)
	}
}

// reportFailure reports a connection that never came to carry messages, unless
// that is only because its endpoint was removed. It is called without the lock.
func (s *Socket) reportFailure(e *endpoint, kind socket.EventKind, info *socket.Peer, err error) {
	if e.ctx.Err() != nil {
		return
	}
	level := slog.LevelWarn
	if kind == socket.AcceptFailed || !e.dials() && errors.Is(err, socket.ErrLimit) {
		level, _ = e.refusals.Next()
	}
	s.mu.Lock()
	if e.dials() && e.failure == err.Error() {
		level = slog.LevelDebug // a redial that failed as the last one did
	}
	e.failure, s.lastFailure = err.Error(), fmt.Errorf("%s: %w", e.name, err)
	s.mu.Unlock()
	s.reportAt(level, socket.Event{Kind: kind, Peer: info, Err: err})
}
