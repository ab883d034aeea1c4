package discovery

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
)

// A Connector is anything that [Group.Follow] can keep connected to a service. Every socket of
// package pattern is a Connector, and so is an rpc.Client.
type Connector interface {
	Connect(endpoint string) error
	Disconnect(endpoint string) error
}

// Offer makes this member an instance of a service, at an endpoint that a socket's Bind returned. A
// wildcard host becomes the member's address. A member has one endpoint for each service, so
// offering a service again replaces its endpoint.
//
// The scheme may be a user's own, if it is in Config.Schemes or Config.Node has a transport for it.
// Unless the endpoint's address is a host and a port, only members on this machine see the offer.
func (g *Group) Offer(service, endpoint string) error {
	service, err := cleanName("service", service)
	if err != nil {
		return err
	}
	if err := g.cfg.checkEndpoint(endpoint); err != nil {
		return err
	}
	if endpoint, err = advertised(endpoint, g.addr.Addr()); err != nil {
		return err
	}
	return g.edit(func(r *record) {
		services := map[string]string{}
		maps.Copy(services, r.Services)
		services[service] = endpoint
		r.Services = services
	})
}

// Withdraw undoes an Offer, if there was one.
func (g *Group) Withdraw(service string) error {
	service, err := cleanName("service", service)
	if err != nil {
		return err
	}
	return g.edit(func(r *record) {
		r.Services = maps.Clone(r.Services)
		delete(r.Services, service)
	})
}

// Follow keeps s connected to every instance of a service, this member's own included, as they come
// and go. The service need not have an instance yet.
//
// Follow runs until ctx ends, or the group or s turns out to be closed, which gives
// [net.ErrClosed]. It then disconnects what it connected, and returns the cause.
func (g *Group) Follow(ctx context.Context, service string, s Connector) error {
	service, err := cleanName("service", service)
	if err != nil {
		return err
	}
	connected := map[string]bool{} // false for an endpoint that s refused
	keepOnly := func(wanted map[string]bool) {
		for endpoint, ok := range connected {
			if wanted[endpoint] {
				continue
			}
			delete(connected, endpoint)
			if ok {
				_ = s.Disconnect(endpoint) // it fails only if the connection has gone
			}
		}
	}
	defer keepOnly(nil)

	for peers := range g.snapshots(ctx) {
		wanted := map[string]bool{}
		for _, p := range peers {
			endpoint, offered := p.record.Services[service]
			if !offered {
				continue
			}
			wanted[endpoint] = true
			if _, tried := connected[endpoint]; tried {
				continue
			}
			err := s.Connect(endpoint)
			if errors.Is(err, net.ErrClosed) {
				return err
			}
			connected[endpoint] = err == nil
			if err != nil {
				g.cfg.Logger.Warn("cannot connect to an instance", "service", service, "member", p.name, "cause", err)
			}
		}
		keepOnly(wanted)
	}
	return cmp.Or(ctx.Err(), net.ErrClosed)
}
