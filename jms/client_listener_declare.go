package jms

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// call sends a request to the node's own home, with the remote client's identity.
func (s *listenerSession) call(ctx context.Context, op wire.Op) (*wire.Op, error) {
	op.Client = s.remote
	return s.client.ownAdmin().call(ctx, op)
}

func descriptionIn(reply *wire.Op) session.Description {
	return session.Description{Description: *cmp.Or(reply.Description, new(wire.Description))}
}

func (s *listenerSession) Describe(ctx context.Context, destination string) (session.Description, error) {
	destination, err := wire.Clean(destination)
	if err == nil {
		err = wire.Guard(s.Allow).AllowsUse(destination)
	}
	if err != nil {
		return session.Description{}, err
	}
	op := wire.Op{Kind: wire.Describe, Destination: destination, Needs: []wire.Feature{wire.ServesSessions}}
	reply, err := s.call(ctx, op)
	if errors.Is(err, ErrNotFound) {
		return s.describeElsewhere(ctx, op, err)
	} else if err != nil {
		return session.Description{}, err
	}
	return descriptionIn(reply), nil
}

// describeElsewhere asks a linked home, and fails with notFound if there is none.
func (s *listenerSession) describeElsewhere(ctx context.Context, op wire.Op, notFound error) (session.Description, error) {
	cl := s.client
	var asked *call
	err := s.locked(func() error {
		homes := cl.homes(func(c *conn) bool { return !c.link.Trusted && c.hosted.Hosts(op.Destination) })
		if len(homes) == 0 {
			return notFound
		}
		asked = homes[0].ask(op)
		return nil
	})
	if err == nil {
		err = cl.wait(ctx, asked)
	}
	if err != nil && !errors.Is(err, errors.ErrUnsupported) { // a home of an earlier release has announced only that it has the destination
		return session.Description{}, err
	}
	d := descriptionIn(&asked.reply)
	d.Elsewhere = true
	return d, nil
}

func (s *listenerSession) Create(ctx context.Context, r *wire.Resources) (session.Description, error) {
	d, err := s.create(ctx, r, s.Allow)
	if errors.Is(err, ErrDenied) && len(r.Queues)+len(r.Exchanges) == 0 && s.hasBindings(ctx, r.Bindings) {
		return d, nil
	}
	return d, err
}

// hasBindings reports whether the node's own home has all of bindings, and the remote client may
// use the destinations at both ends of each.
func (s *listenerSession) hasBindings(ctx context.Context, bindings []wire.Binding) bool {
	r := &wire.Resources{Bindings: slices.Clone(bindings)}
	err := r.Clean(func(_ wire.Action, destination string) error { return wire.Guard(s.Allow).AllowsUse(destination) })
	if err == nil {
		_, err = s.call(ctx, wire.Op{Kind: wire.Create, Resources: r, Terms: &wire.Terms{Passive: true}, Needs: append(r.Needs(), wire.ServesSessions)})
	}
	return err == nil
}

func (s *listenerSession) Provide(ctx context.Context, r *wire.Resources) error {
	_, err := s.create(ctx, r, func(wire.Action, string) error { return nil })
	return err
}

func (s *listenerSession) create(ctx context.Context, r *wire.Resources, allow wire.Guard) (session.Description, error) {
	// Copy r: the home cleans what it is given in place, and may still be using it after ctx has
	// ended.
	r = &wire.Resources{Queues: slices.Clone(r.Queues), Exchanges: slices.Clone(r.Exchanges), Bindings: slices.Clone(r.Bindings)}
	if err := r.Clean(allow); err != nil {
		return session.Description{}, err
	}
	err := s.locked(func() error {
		s.ownsQueues = s.ownsQueues || slices.ContainsFunc(r.Queues, func(q wire.Queue) bool { return q.Session != "" })
		return nil
	})
	if err != nil {
		return session.Description{}, err
	}
	reply, err := s.call(ctx, wire.Op{Kind: wire.Create, Resources: r, Needs: append(r.Needs(), wire.ServesSessions)})
	if err != nil {
		return session.Description{}, err
	}
	return descriptionIn(reply), nil
}

func (s *listenerSession) Unbind(ctx context.Context, b wire.Binding) error {
	r := &wire.Resources{Bindings: []wire.Binding{b}}
	if err := r.Clean(s.Allow); err != nil {
		return err
	}
	_, err := s.call(ctx, wire.Op{Kind: wire.Unbind, Resources: r, Needs: r.Needs()})
	return err
}

func (s *listenerSession) Purge(ctx context.Context, queue string) (int64, error) {
	clean, err := s.clean(wire.MayAdminister, queue)
	if errors.Is(err, ErrDenied) && s.Allow(wire.MayDeclare, clean) == nil { // a client that may delete the queue may also purge it
		err = nil
	}
	if err != nil {
		return 0, err
	}
	return countIn(s.call(ctx, wire.Op{Kind: wire.Purge, Destination: clean}))
}

func (s *listenerSession) Delete(ctx context.Context, destination string, terms wire.Terms) (int64, error) {
	destination, err := s.clean(wire.MayDeclare, destination)
	if err != nil {
		return 0, err
	}
	count, err := countIn(s.call(ctx, wire.Op{Kind: wire.Delete, Destination: destination, Terms: &terms, Needs: []wire.Feature{wire.ServesSessions}}))
	if err == nil || errors.Is(err, ErrNotFound) {
		s.client.mu.Lock()
		defer s.client.mu.Unlock()
		delete(s.temporaries, destination)
	}
	return count, err
}

func countIn(reply *wire.Op, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return reply.Count, nil
}

func (s *listenerSession) Temporary(prefix string, def wire.Queue) (string, error) {
	cl := s.client
	def.Name, def.Storage = cl.temporaryName(), wire.Transient
	r := &wire.Resources{Queues: []wire.Queue{def}}
	if prefix == wire.TopicPrefix {
		r = &wire.Resources{Topics: r.Queues}
	}
	var declared *call
	err := s.locked(func() error {
		s.temporaries[prefix+def.Name] = struct{}{}
		declared = cl.self.ask(wire.Op{Kind: wire.Declare, Resources: r})
		return nil
	})
	if err == nil {
		err = cl.wait(context.Background(), declared) // the node's own home answers, or the node stops
	}
	return prefix + def.Name, err
}
