package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// ServerConfig sets up a [Server]. The zero value of each field is its default. A
// call that is over one of the limits is refused with [ResourceExhausted], and its
// client tries the other servers.
type ServerConfig struct {
	// Socket has the settings of the connections, as for a REP socket: security,
	// heartbeats, limits, events and the log. Its MaxHandlers bounds the calls that
	// run at once, streams included, and is here 10,000 by default. If it has no Logger,
	// handlers' panics and bad replies are logged to standard error.
	Socket socket.Config
	// Interceptors run around each call that is not refused for a limit, the first
	// outermost.
	Interceptors []Interceptor
	// ListMethods makes the server answer [Methods].
	ListMethods bool

	// MaxWaiting bounds the calls that wait while every handler is busy. The default
	// is 1,000.
	MaxWaiting int
	// MaxCallsPerPeer bounds the running calls of one connection. A [Client] keeps to the
	// limit by making further calls wait. Calls that their caller has given up have a separate
	// limit of the same size, so up to twice as many handlers can run. The default is 2,000.
	MaxCallsPerPeer int
	// MaxStreamsPerPeer bounds the running streaming calls of one connection. The default is
	// half of MaxCallsPerPeer, so that streams leave room for other calls.
	MaxStreamsPerPeer int
	// MaxBytesPerPeer bounds the total size of the requests of one connection's running calls,
	// and of the items that they are receiving. A request or an item that is alone may be
	// larger. The default is 256 MiB.
	MaxBytesPerPeer int
}

func (c *ServerConfig) limits() (engine.CallLimits, error) {
	calls := cmp.Or(c.MaxCallsPerPeer, 2000)
	limits := engine.CallLimits{
		Waiting: cmp.Or(c.MaxWaiting, 1000), Calls: calls,
		Streams: cmp.Or(c.MaxStreamsPerPeer, max(1, calls/2)), Bytes: cmp.Or(c.MaxBytesPerPeer, 256<<20),
	}
	var errs []error
	check := func(name string, value int) {
		if value < 0 {
			errs = append(errs, fmt.Errorf("bad ServerConfig.%s: it is negative; leave it zero for the default", name))
		}
	}
	check("MaxWaiting", c.MaxWaiting)
	check("MaxCallsPerPeer", c.MaxCallsPerPeer)
	check("MaxStreamsPerPeer", c.MaxStreamsPerPeer)
	check("MaxBytesPerPeer", c.MaxBytesPerPeer)
	return limits, errors.Join(errs...)
}

// A Server answers calls on its endpoints. It serves from the moment that Bind or Connect
// gives it an endpoint. It is safe for use by many goroutines.
type Server struct {
	endpoints
	replier      *engine.Replier
	interceptors chain
	handlers     registry
	unknown      handler // stands for every method that it does not have

	draining     chan struct{}
	markDraining func()
	stopped      <-chan struct{} // closed when the socket has closed and every handler has returned
}

// NewServer returns a server that has no method and no endpoint yet. A configuration
// that is not valid makes Bind and Connect fail.
func NewServer(cfg ServerConfig) *Server {
	s := &Server{interceptors: newServerChain(cfg.Interceptors), draining: make(chan struct{})}
	s.unknown.spec = spec{name: "rpc.Unknown", kind: KindUnary, codec: defaultCodec}
	s.markDraining = sync.OnceFunc(func() { close(s.draining) })
	cfg.Socket.MaxHandlers = cmp.Or(cfg.Socket.MaxHandlers, 10_000)
	if cfg.Socket.Logger == nil {
		cfg.Socket.Logger = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	}
	limits, err := cfg.limits()
	replier, stopped := engine.ServeCalls(cfg.Socket, limits, s.answer)
	replier.Invalidate(err)
	s.socket, s.replier, s.stopped = &replier.Socket, replier, stopped
	if cfg.ListMethods {
		Methods.Handle(s, func(context.Context, struct{}) ([]MethodInfo, error) { return s.handlers.list(), nil })
	}
	return s
}

// Shutdown stops the server without failing a call. It closes the listeners, tells the clients
// to use other servers, and finishes the calls that it has read. It refuses any later call as
// not handled.
//
// If ctx ends first, Shutdown ends the handlers' contexts, closes the server without waiting
// for the handlers, and returns an error. The handler of a stream that never ends by itself
// should watch [Server.Draining].
func (s *Server) Shutdown(ctx context.Context) error {
	err := s.socket.ShutdownAnd(ctx, s.markDraining)
	select {
	case <-s.stopped:
	case <-ctx.Done():
	}
	if n := s.replier.CutOff(); n > 0 && err != nil && ctx.Err() != nil {
		return fmt.Errorf("shutdown cut off %d of the calls, which were still running: %w", n, ctx.Err())
	}
	return err
}

// Draining returns a channel that is closed once Shutdown or Close has been called.
func (s *Server) Draining() <-chan struct{} { return s.draining }

// closeTime is how long Close waits for handlers.
const closeTime = 5 * time.Second

// Close closes the server at once, ends the handlers' contexts, and waits for the handlers to
// return. If a handler takes over five seconds, Close stops waiting and returns an error.
// Close may be called again.
func (s *Server) Close() error {
	err := s.socket.Close()
	s.markDraining()
	select {
	case <-s.stopped:
		return err
	case <-time.After(closeTime):
		return fmt.Errorf("the server is closed, but a handler is still running %v after its context ended", closeTime)
	}
}
