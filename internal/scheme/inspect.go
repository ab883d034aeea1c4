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

// Check refuses an endpoint for which the table has no transport.
func (t Table) Check(e transport.Endpoint) error {
	_, err := t.Find(e)
	return err
}

// IsLocal reports whether the table has a transport for e, and that transport says that
// only this machine could connect to e.
func (t Table) IsLocal(ctx context.Context, e transport.Endpoint) bool {
	found, err := t.Find(e)
	return err == nil && transport.IsLocal(ctx, found, e)
}
