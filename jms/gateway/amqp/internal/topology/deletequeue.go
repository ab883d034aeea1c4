package topology

import (
	"context"
	"errors"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func (c *Channel) purgeQueue(ctx context.Context, m *protocol.QueuePurge) (protocol.Method, error) {
	destination, err := c.Queue(m.Queue)
	if err != nil {
		return nil, err
	}
	purged, err := c.Session.Purge(ctx, destination)
	if err != nil {
		return nil, c.Refusal(err, destination)
	}
	return &protocol.QueuePurgeOk{MessageCount: count(purged)}, nil
}

// deleteQueue succeeds if there is no such queue.
func (c *Channel) deleteQueue(ctx context.Context, m *protocol.QueueDelete) (protocol.Method, error) {
	name, err := c.orLastQueue(m.Queue)
	if err != nil {
		return nil, err
	}
	destination := envelope.Queue(withoutLineEnds(name))
	var ready int64
	if m.IfUnused || m.IfEmpty {
		ready, err = c.deleteQueueIf(ctx, destination, wire.Terms{IfUnused: m.IfUnused, IfEmpty: m.IfEmpty})
	} else {
		ready, err = c.Session.Delete(ctx, destination, wire.Terms{})
	}
	if err != nil && !errors.Is(err, wire.NotFound) {
		return nil, c.Refusal(err, destination)
	}
	return &protocol.QueueDeleteOk{MessageCount: count(ready)}, nil
}

// deleteQueueIf deletes a queue if the terms hold, which the home decides. It looks at the
// queue first only to find its type, and to tell the client which condition failed.
func (c *Channel) deleteQueueIf(ctx context.Context, destination string, terms wire.Terms) (ready int64, _ error) {
	d, err := c.Session.Describe(ctx, destination)
	if err != nil {
		return 0, err
	}
	if IsQuorum(&d.Queue) {
		flag := "if-empty"
		if terms.IfUnused {
			flag = "if-unused"
		}
		return 0, protocol.NotImplemented.Errorf(
			"cannot delete %s. queue.delete operations with %s flag set are not supported by quorum queues", c.label(destination), flag)
	}
	ready, err = c.Session.Delete(ctx, destination, terms)
	switch {
	case !errors.Is(err, wire.InUse) || errors.Is(err, wire.Locked):
		return ready, err
	case terms.IfEmpty && (d.Ready > 0 || !terms.IfUnused):
		return 0, protocol.PreconditionFailed.Errorf("%s not empty", c.label(destination))
	}
	return 0, protocol.PreconditionFailed.Errorf("%s in use", c.label(destination))
}
