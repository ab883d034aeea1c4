package link

import (
	"cmp"
	"context"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/transport"
)

// CheckScheme refuses an endpoint if neither the socket that listens nor those that
// dial have a transport for it.
func (m *Manager) CheckScheme(endpoint string) error {
	e, err := transport.Parse(endpoint)
	server, serverErr := scheme.Inspect(m.cfg.Server)
	client, clientErr := scheme.Inspect(m.cfg.Client)
	if err := cmp.Or(err, serverErr, clientErr); err != nil {
		return err
	}
	if client.Check(e) == nil {
		return nil
	}
	return server.Check(e)
}

// DialsLocally reports whether the transport that would dial endpoint says that it is
// on this machine. It is false for an endpoint that Connect refuses.
func (m *Manager) DialsLocally(ctx context.Context, endpoint string) bool {
	e, err := transport.ParseConnect(endpoint)
	client, cfgErr := scheme.Inspect(m.cfg.Client)
	return err == nil && cfgErr == nil && client.IsLocal(ctx, e)
}
