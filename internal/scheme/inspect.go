package scheme

import (
	"context"

	"github.com/skeinmq/skein/internal/zws"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// Inspect returns the table of a socket with cfg, for a caller that asks about
// endpoints and makes no connection.
func Inspect(cfg socket.Config) (Table, error) { return NewTable(cfg, zws.Options{}) }

// An UnknownError reports an endpoint whose scheme has no transport.
type UnknownError struct{ error }

// Check returns an [UnknownError] if the table has no transport for e.
func (t Table) Check(e transport.Endpoint) error {
	if _, err := t.Find(e); err != nil {
		return UnknownError{err}
	}
	return nil
}

// IsLocal reports whether e has a transport, which says that only this machine could
// connect to e.
func (t Table) IsLocal(ctx context.Context, e transport.Endpoint) bool {
	found, err := t.Find(e)
	return err == nil && transport.IsLocal(ctx, found, e)
}
