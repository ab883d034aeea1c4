package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

const maxFrames = 1 << 16

// A socketType is the lower-case name of a socket type.
type socketType string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *socketType) UnmarshalText(text []byte) error {
	*t = socketType(keyword(text))
	if constructors[*t] == nil {
		return fmt.Errorf("%q is not a socket type", text)
	}
	return nil
}

func (t socketType) checkAmong(names ...string) error {
	if !slices.Contains(names, string(t)) {
		return fmt.Errorf("the socket type is one of %s, not %q", strings.Join(names, ", "), t)
	}
	return nil
}

var constructors = map[socketType]func(socket.Config) pattern.Socket{
	"push": constructor(pattern.NewPush), "pull": constructor(pattern.NewPull),
	"pub": constructor(pattern.NewPub), "sub": constructor(pattern.NewSub),
	"xpub": constructor(pattern.NewXPub), "xsub": constructor(pattern.NewXSub),
	"req": constructor(pattern.NewReq), "rep": constructor(pattern.NewRep),
	"dealer": constructor(pattern.NewDealer), "router": constructor(pattern.NewRouter),
	"pair": constructor(pattern.NewPair),
}

func constructor[S pattern.Socket](create func(socket.Config) S) func(socket.Config) pattern.Socket {
	return func(cfg socket.Config) pattern.Socket { return create(cfg) }
}

// What the commands need of the types that send, receive or subscribe.
type (
	sender interface {
		Send(context.Context, ...[]byte) error
		TrySend(...[]byte) error
	}
	receiver interface {
		Recv(context.Context) (socket.Msg, error)
		TryRecv() (socket.Msg, error)
		Readable() <-chan struct{}
	}
	subscriber interface{ Subscribe(prefix string) error }
)

// endpointFlags say where a command's one socket binds and connects.
type endpointFlags struct {
	Bind    []string `placeholder:"ENDPOINT" sep:"none" help:"Listen there, as in tcp://*:5555 or ipc:///run/app.sock. May repeat."`
	Connect []string `placeholder:"ENDPOINT" sep:"none" help:"Dial there, and redial as needed. May repeat."`
}

func (f endpointFlags) check() error {
	if len(f.all()) == 0 {
		return errors.New("give --bind or --connect, with an endpoint such as tcp://127.0.0.1:5555")
	}
	return nil
}

func (f endpointFlags) all() []string { return slices.Concat(f.Bind, f.Connect) }

// dialled returns each --connect once, spelled as a peer's Endpoint is. It leaves out
// a malformed one, which the socket refuses.
func (f endpointFlags) dialled() (endpoints []string) {
	for _, given := range f.Connect {
		if e, err := transport.ParseConnect(given); err == nil {
			endpoints = append(endpoints, e.String())
		}
	}
	slices.Sort(endpoints)
	return slices.Compact(endpoints)
}

// An attachable is a socket, or a client of calls.
type attachable interface {
	Bind(endpoint string) (string, error)
	Connect(endpoint string) error
}

// attach binds and connects, and tells of each address that the system chose. It
// returns the endpoints that s now has, with the real address of each bind.
func (f endpointFlags) attach(std *streams, s attachable) (attached endpointFlags, _ error) {
	for _, endpoint := range f.Bind {
		addr, err := s.Bind(endpoint)
		if err != nil {
			return attached, err
		}
		if addr != endpoint {
			std.note("listening on %s", addr)
		}
		attached.Bind = append(attached.Bind, addr)
	}
	for _, endpoint := range f.Connect {
		if err := s.Connect(endpoint); err != nil {
			return attached, err
		}
		attached.Connect = append(attached.Connect, endpoint)
	}
	return attached, nil
}

// socketFlags make a socket's Config.
type socketFlags struct {
	Identity string        `placeholder:"NAME" help:"The name by which a ROUTER knows this req, dealer or router."`
	MaxSize  byteSize      `default:"256MiB" placeholder:"SIZE" help:"The largest message (default: 256MiB)."`
	Security securityFlags `embed:""`
}

func (f *socketFlags) check(parsed *kong.Context) error {
	if f.MaxSize == 0 {
		return errors.New("--max-size cannot be zero")
	}
	return f.Security.check(parsed)
}

func (f *socketFlags) config(std *streams, endpoints []string) (socket.Config, error) {
	cfg := socket.Config{Identity: f.Identity, MaxMessageSize: int(f.MaxSize), MaxFrames: maxFrames}
	err := f.Security.apply(&cfg, std, endpoints)
	return cfg, err
}

// A link is a socket with its endpoints, and the monitor of its connections.
type link struct {
	pattern.Socket
	*monitor
	endpoints endpointFlags // with the real address of each bind
}

// newLink returns a link that has yet to be attached.
func newLink(t socketType, cfg socket.Config, m *monitor) *link {
	cfg.OnEvent = m.observe
	return &link{Socket: constructors[t](cfg), monitor: m}
}

func (l *link) attach(std *streams, endpoints endpointFlags) (err error) {
	l.endpoints, err = endpoints.attach(std, l.Socket)
	return err
}

// leave asks the peers to stop sending. What they have already written still arrives, until
// receivedAll reports true.
func (l *link) leave() {
	// These fail only for an endpoint that has ended already.
	for _, endpoint := range l.endpoints.Bind {
		_ = l.Unbind(endpoint)
	}
	for _, endpoint := range l.endpoints.Connect {
		_ = l.Disconnect(endpoint)
	}
}

func (l *link) receivedAll() bool { return l.connections() == 0 && l.Stats().In.Queued == 0 }

// unwritten counts the messages that were queued for a peer and never written.
func unwritten(s socket.Stats) uint64 {
	return s.Out.Dropped.Disconnected + s.Out.Dropped.Partial + s.Out.Dropped.Closed
}
