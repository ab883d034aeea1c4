package link

import (
	"cmp"
	"context"

	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// HasScheme reports whether the listening socket or the dialling sockets have a transport for
// a scheme, whose name is in lower case.
func (m *Manager) HasScheme(name string) bool {
	has := func(cfg socket.Config) bool {
		transports, err := scheme.Inspect(cfg)
		return err == nil && transports.Check(transport.Endpoint{Scheme: name}) == nil
	}
	return has(m.cfg.Server) || has(m.cfg.Client)
}

// CheckPeer returns what Connect would find wrong with an endpoint.
func (m *Manager) CheckPeer(endpoint string) error {
	e, err := transport.ParseConnect(endpoint)
	client, cfgErr := scheme.Inspect(m.cfg.Client)
	if err := cmp.Or(err, cfgErr); err != nil {
		return err
	}
	return client.Check(e)
}

// DialsLocally reports whether the transport that would dial endpoint says that it is
// on this machine. It is false for an endpoint that Connect refuses.
func (m *Manager) DialsLocally(ctx context.Context, endpoint string) bool {
	e, err := transport.ParseConnect(endpoint)
	client, cfgErr := scheme.Inspect(m.cfg.Client)
	return err == nil && cfgErr == nil && client.IsLocal(ctx, e)
}
