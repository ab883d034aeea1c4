package link

import (
	"context"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// HasScheme reports whether the socket that listens, or those that dial, have a transport
// for a scheme in lower case.
func (m *Manager) HasScheme(name string) bool {
	has := func(cfg socket.Config) bool {
		transports, err := scheme.Inspect(cfg)
		return err == nil && transports.Check(transport.Endpoint{Scheme: name}) == nil
	}
	return has(m.cfg.Server) || has(m.cfg.Client)
}

// DialsLocally reports whether the transport that would dial endpoint says that it is
// on this machine. It is false for an endpoint that Connect refuses.
func (m *Manager) DialsLocally(ctx context.Context, endpoint string) bool {
	e, err := transport.ParseConnect(endpoint)
	client, cfgErr := scheme.Inspect(m.cfg.Client)
	return err == nil && cfgErr == nil && client.IsLocal(ctx, e)
}
