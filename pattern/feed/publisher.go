package feed

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/internal/typed"
	"github.com/skeinmq/skein/socket"
)

// A Publisher keeps the last value of each topic in memory, and keeps its subscribers up
// to date. It is safe for use by many goroutines.
type Publisher[T any] struct {
	socket *engine.FeedPublisher
	codec  *Codec
	err    error     // what is wrong with the Feed or the Config
	drafts sync.Pool // of *draft[T]
}

// A draft is the memory in which an update is encoded.
type draft[T any] struct {
	value          T // a field, so that no value is moved to the heap
	head           codec.Message
	envelope, wire []byte
}

// NewPublisher returns a publisher that has no topic or endpoint yet. A Feed or a
// configuration that is not valid makes Bind and Set fail.
func (f Feed[T]) NewPublisher(cfg Config) *Publisher[T] {
	p := &Publisher[T]{socket: engine.NewFeedPublisher(cfg.Socket, f.hello(), cfg.limits()), codec: f.codec(), err: f.check(cfg)}
	p.socket.Invalidate(p.err)
	p.drafts.New = func() any { return new(draft[T]) }
	return p
}

// Set gives a topic a value, and queues the update for the topic's subscribers. It waits for
// them only if Overflow is [socket.Wait]. If Set returns an error, the topic stays as it was.
// Past a limit, the error is [socket.ErrLimit].
func (p *Publisher[T]) Set(ctx context.Context, topic string, value T) error {
	if p.err != nil {
		return p.err
	}
	d := p.drafts.Get().(*draft[T])
	var zero T
	var err error
	d.value = value
	d.envelope, err = typed.Encode(d.envelope[:0], p.codec.Marshal, &d.head, &d.value)
	d.value = zero
	if err != nil {
		return fmt.Errorf("bad value for the topic %.100q: %w", topic, err)
	}
	d.wire = lastvalue.AppendValue(d.wire[:0], topic, d.envelope)
	return p.publish(ctx, d)
}

// Delete removes a topic, and tells its subscribers as Set does. It does nothing if there
// is no such topic.
func (p *Publisher[T]) Delete(ctx context.Context, topic string) error {
	d := p.drafts.Get().(*draft[T])
	d.wire = lastvalue.AppendDeletion(d.wire[:0], topic)
	return p.publish(ctx, d)
}

func (p *Publisher[T]) publish(ctx context.Context, d *draft[T]) error {
	err := p.socket.Publish(ctx, d.wire)
	if len(d.wire) <= lastvalue.MaxCopied { // otherwise the store has kept the memory
		p.drafts.Put(d)
	}
	return err
}

// Bind listens on an endpoint such as "tcp://*:5555", and returns the endpoint with any
// wildcard port or path filled in. After a restart, set the topics before you call Bind: a
// subscriber treats any topic that is missing as deleted.
func (p *Publisher[T]) Bind(endpoint string) (string, error) { return p.socket.Bind(endpoint) }

// BindListener is like Bind for a listener of your own. The publisher then owns the listener,
// and closes it.
func (p *Publisher[T]) BindListener(l net.Listener) (string, error) { return p.socket.BindListener(l) }

// WebSocketHandler is like binding a ws endpoint, but within your own HTTP server.
func (p *Publisher[T]) WebSocketHandler() (http.Handler, error) { return p.socket.WebSocketHandler() }

// Unbind undoes a Bind, and ends its connections.
func (p *Publisher[T]) Unbind(endpoint string) error { return p.socket.Unbind(endpoint) }

// WaitSubscriber waits until an update of topic would reach a peer. It is needed only for a
// plain SUB socket, which is not sent the values that were set before it subscribed.
func (p *Publisher[T]) WaitSubscriber(ctx context.Context, topic string) error {
	return p.socket.WaitSubscriber(ctx, topic)
}

// Stats returns the counters of the socket. Out.Dropped.Replaced counts the updates that a
// slow subscriber was never sent because a later update took their place.
func (p *Publisher[T]) Stats() socket.Stats { return p.socket.Stats() }

// Shutdown refuses new updates, waits until the last values have reached the socket of
// each connected subscriber, and closes the publisher. If ctx ends first it still closes
// the publisher, and returns a [*socket.ShutdownError].
func (p *Publisher[T]) Shutdown(ctx context.Context) error { return p.socket.Shutdown(ctx) }

// Close closes the publisher at once. It may be called again.
func (p *Publisher[T]) Close() error { return p.socket.Close() }
