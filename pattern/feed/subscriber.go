package feed

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/internal/typed"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// A Subscriber follows the topics of one publisher. It is safe for use by many goroutines, but
// call Recv from only one, since the order of updates matters.
type Subscriber[T any] struct {
	socket *engine.FeedSubscriber
	codec  *Codec

	mu        sync.Mutex
	publisher transport.Endpoint // the endpoint of the last Connect
}

// NewSubscriber returns a subscriber that has no prefix or publisher yet. A Feed or a
// configuration that is not valid makes Connect fail.
func (f Feed[T]) NewSubscriber(cfg Config) *Subscriber[T] {
	// Without heartbeats, a publisher that has vanished would look like a quiet one.
	cfg.Socket.HeartbeatInterval = cmp.Or(cfg.Socket.HeartbeatInterval, time.Second)
	cfg.Socket.RedialMax = cmp.Or(cfg.Socket.RedialMax, max(time.Second, cfg.Socket.RedialMin))
	hello := f.hello()
	hello.MaxLag = cfg.MaxLag
	s := &Subscriber[T]{socket: engine.NewFeedSubscriber(cfg.Socket, hello, cfg.limits()), codec: f.codec()}
	s.socket.Invalidate(f.check(cfg))
	return s
}

var errSecondPublisher = errors.New("a subscriber has one publisher: Disconnect from that first, or make another subscriber")

// Connect returns at once, and then dials and redials the publisher in the background. It
// returns an error for a bad endpoint or configuration, or if the subscriber is already
// connecting to a different endpoint.
func (s *Subscriber[T]) Connect(endpoint string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	e, err := transport.ParseConnect(endpoint)
	if err == nil && e != s.publisher && s.socket.HasEndpoints() {
		err = errSecondPublisher
	}
	if err != nil {
		return fmt.Errorf("connect %q: %w", endpoint, err)
	}
	s.publisher = e
	return s.socket.Connect(endpoint)
}

// Disconnect undoes Connect, so that the subscriber can move to another publisher. Updates
// still come until the connection has ended, and then a [Gap].
func (s *Subscriber[T]) Disconnect(endpoint string) error { return s.socket.Disconnect(endpoint) }

// Subscribe asks for the topics that start with prefix; "" asks for all. Recv then returns
// their current values, followed by a [Synced]. If the subscriber already has that prefix,
// Subscribe does nothing, and no Synced follows.
func (s *Subscriber[T]) Subscribe(prefix string) error { return s.socket.Subscribe(prefix) }

// Unsubscribe undoes Subscribe. The topics that match no other prefix get no further update,
// not even a [Deleted]. If you keep a copy of them, remove them from it yourself.
func (s *Subscriber[T]) Unsubscribe(prefix string) error { return s.socket.Unsubscribe(prefix) }

// Recv waits for the next update. It may be called again after a [*ValueError], and after
// [socket.ErrIncompatible] or [socket.ErrRejected], which say why a connection failed.
func (s *Subscriber[T]) Recv(ctx context.Context) (u Update[T], err error) {
	var next engine.FeedUpdate
	err = s.socket.Recv(ctx, &next)
	u.Kind, u.Topic, u.Missed, u.Cause = Kind(next.Kind), next.Topic, next.Missed, next.Cause
	if u.Kind != Set {
		return u, err
	}
	var m codec.Message
	if err = codec.UnmarshalInPlace(next.Envelope, &m); err == nil {
		err = typed.Decode(s.codec.Unmarshal, &m, &u.Value)
	}
	if err != nil {
		u, err = Update[T]{}, &ValueError{Topic: u.Topic, Missed: u.Missed, Envelope: bytes.Clone(next.Envelope), Err: err}
	}
	next.Return()
	return u, err
}

// Updates yields what Recv returns, up to and including the first error that is not a
// [*ValueError].
func (s *Subscriber[T]) Updates(ctx context.Context) iter.Seq2[Update[T], error] {
	return func(yield func(Update[T], error) bool) {
		for {
			u, err := s.Recv(ctx)
			if !yield(u, err) {
				return
			}
			if _, badValue := errors.AsType[*ValueError](err); err != nil && !badValue {
				return
			}
		}
	}
}

// Stats returns the counters of the socket. They count messages, not updates: the feed's own
// control messages are included, and a value that came twice counts twice.
func (s *Subscriber[T]) Stats() socket.Stats { return s.socket.Stats() }

// Close closes the subscriber at once. Recv then returns [net.ErrClosed]. It may be called
// again.
func (s *Subscriber[T]) Close() error { return s.socket.Close() }
