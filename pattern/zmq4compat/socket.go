package zmq4compat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

const (
	// minLinger is the least linger time, in ZeroMQ's sense: how long Close gives a peer to
	// take what is queued.
	minLinger = 10 * time.Second
	// closeTick is how often Close looks whether there is still reason to wait.
	closeTick = 50 * time.Millisecond
)

// A sock is a zmq4.Socket. It makes its Skein socket only at the first Listen or Dial, since
// the Config depends on SetOption, and on whether the socket listens or dials.
type sock struct {
	typ    zmq4.SocketType
	create func(socket.Config) pattern.Socket
	ctx    context.Context // ends with the constructor's, or with Close
	cancel context.CancelFunc

	started  chan struct{} // closed once inner is set
	inner    pattern.Socket
	upstream chan zmq4.Msg // what an XPUB's peers send, other than subscriptions
	losses   chan error    // ends of connections that Recv has yet to report
	watcher  sync.WaitGroup
	closing  sync.Once
	dropped  atomic.Uint64 // the messages dropped because their peer was not there

	// A REQ that sends while a reply is due replaces its connection, and must
	// dial again even if it would not reconnect otherwise.
	replyDue, replacing atomic.Bool

	mu         sync.Mutex
	settings   settings
	listens    bool // the first endpoint came from Listen
	addr       net.Addr
	links      map[string]*link
	everJoined bool
	topics     map[string]struct{}
	options    map[string]any
}

func newSock[S pattern.Socket](ctx context.Context, typ zmq4.SocketType, create func(socket.Config) S, opts []Option) *sock {
	s := &sock{
		typ:      typ,
		create:   func(cfg socket.Config) pattern.Socket { return create(cfg) },
		started:  make(chan struct{}),
		upstream: make(chan zmq4.Msg, 10),
		losses:   make(chan error, 10),
		settings: settings{maxRetries: defaultMaxRetries},
		links:    map[string]*link{},
		topics:   map[string]struct{}{},
		options:  map[string]any{},
	}
	if ctx == nil { // go-zeromq allows it
		ctx = context.Background()
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	for _, opt := range opts {
		opt(&s.settings)
	}
	return s
}

// start readies the socket to listen or to dial. The caller holds the lock.
func (s *sock) start(listens bool) error {
	if err := s.ctx.Err(); err != nil {
		return err
	}
	if s.inner != nil {
		if listens != s.listens && usesPassword(s.settings.security) {
			return errors.New("under WithSecurity's PLAIN a socket cannot both Listen and Dial: set Config.Security through WithConfig")
		}
		return nil
	}
	cfg, err := s.settings.config(s.typ, listens)
	if err != nil {
		return err
	}
	cfg.OnEvent = s.onEvent
	s.inner, s.listens = s.create(cfg), listens
	defer close(s.started)
	if xpub, ok := s.inner.(*pattern.XPub); ok {
		s.watcher.Go(func() { s.watchSubscribers(xpub) })
	}
	for topic := range s.topics {
		err = cmp.Or(err, s.inner.(subscriber).Subscribe(topic))
	}
	return err
}

func (s *sock) Type() zmq4.SocketType { return s.typ }

// Close ends the calls in progress, and writes what Send has accepted, which
// go-zeromq would have written already. So it does that even if the
// constructor's context has ended.
func (s *sock) Close() (err error) {
	s.closing.Do(func() {
		s.mu.Lock()
		s.cancel()
		inner := s.inner
		s.mu.Unlock()
		if inner != nil {
			err = flush(inner, max(s.settings.timeout, minLinger))
			s.watcher.Wait()
		}
	})
	return err
}

// flush is a Shutdown that does not wait long for peers to hang up: a go-zeromq
// REQ never does while its program is outside Recv.
func flush(inner pattern.Socket, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	done := make(chan error)
	go func() { done <- inner.Shutdown(ctx) }()
	for tick := time.Tick(closeTick); ; {
		select {
		case <-tick:
			if inner.Stats().Out.Queued == 0 {
				cancel()
			}
		case err := <-done:
			if cut, ok := errors.AsType[*socket.ShutdownError](err); ok && cut.Unwritten == 0 {
				return nil
			}
			return err
		}
	}
}

// GetOption returns the last value that SetOption accepted for name.
func (s *sock) GetOption(name string) (any, error) {
	if name == OptionDropped {
		return s.dropped.Load(), nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if value, ok := s.options[name]; ok {
		return value, nil
	}
	return nil, zmq4.ErrBadProperty
}

// SetOption refuses whatever would have no effect.
func (s *sock) SetOption(name string, value any) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case name == zmq4.OptionHWM:
		err = s.setHWM(value)
	case subscribes(s.typ) && (name == zmq4.OptionSubscribe || name == zmq4.OptionUnsubscribe):
		topic, ok := value.(string)
		if !ok {
			return fmt.Errorf("%w: %s takes a string, not a %T", zmq4.ErrBadProperty, name, value)
		}
		err = s.subscribe(topic, name == zmq4.OptionSubscribe)
	default:
		err = fmt.Errorf("%w: a %s socket has no option %q", zmq4.ErrBadProperty, s.typ, name)
	}
	if err == nil {
		s.options[name] = value
	}
	return err
}

func (s *sock) setHWM(value any) error {
	hwm, ok := value.(int)
	switch {
	case !ok || hwm < 0:
		return fmt.Errorf("%w: HWM takes an int of 0 or more, not the %[2]T %[2]v", zmq4.ErrBadProperty, value)
	case s.inner != nil && hwm != s.settings.hwm:
		return fmt.Errorf("%w: set HWM before the first Listen or Dial", zmq4.ErrBadProperty)
	}
	s.settings.hwm = hwm
	return nil
}
