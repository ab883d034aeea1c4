package jms

import (
	"context"
	"fmt"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A call is a request that awaits its reply.
type call struct {
	done  chan struct{}
	reply wire.Op
	err   error
	// then, if set, runs with the client's lock held as soon as the call has ended.
	then func(*call)
}

// ask sends a request to the peer, and does not wait for the reply.
func (c *conn) ask(op wire.Op) *call {
	call := &call{done: make(chan struct{})}
	if c.gone {
		call.end(linkLost(c.link.Node))
		return call
	}
	if err := c.link.Check(op.Needs); err != nil { // an older node would ignore them
		call.end(err)
		return call
	}
	c.client.lastRequestID++
	op.ID = c.client.lastRequestID
	c.calls[op.ID] = call
	c.link.Send(op)
	return call
}

func (c *call) end(err error) {
	c.err = err
	if c.then != nil {
		c.then(c)
	}
	close(c.done)
}

// wait waits for some calls, and returns their first error. It is called with no lock held.
func (cl *client) wait(ctx context.Context, calls ...*call) (first error) {
	for _, c := range calls {
		select {
		case <-c.done:
			if first == nil {
				first = c.err
			}
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, ctx.Err())
		case <-cl.ctx.Done():
			return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cl.Err())
		}
	}
	return first
}

// waitBriefly waits up to gracePeriod for some calls to end. It is called with no lock held.
func waitBriefly(calls ...*call) {
	timeout := time.After(gracePeriod)
	for _, c := range calls {
		select {
		case <-c.done:
		case <-timeout:
			return
		}
	}
}

// noLink explains why a wait for a link has failed.
func (cl *client) noLink(node string, err error) error {
	if why := cl.replicaSetErr(node); why != nil && cl.Err() == nil {
		return fmt.Errorf("%w: %w", why, err)
	}
	return fmt.Errorf("no link to node %s: %w", node, err)
}

func notAnID(node string) error {
	return wire.Invalid.Errorf("%.80q is not a node's id: WaitPeer tells the id at an endpoint", node)
}

// call sends a request to a node, once there is a link to it, and waits for the reply. It takes the
// lock.
func (cl *client) call(ctx context.Context, node string, op wire.Op) (*wire.Op, error) {
	if !wire.ValidID(node) {
		return nil, notAnID(node)
	}
	var asked *call
	err := cl.locked(func() error {
		if cl.conns[node] == nil {
			defer cl.needNode(node)()
		}
		if err := cl.await(ctx, &cl.changed, func() bool { return cl.conns[node] != nil }); err != nil {
			return cl.noLink(node, err)
		}
		asked = cl.conns[node].ask(op)
		return nil
	})
	if err == nil {
		err = cl.wait(ctx, asked)
	}
	if err != nil {
		return nil, err
	}
	return &asked.reply, nil
}
