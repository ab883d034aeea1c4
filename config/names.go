package config

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// ErrNotFound is the error of a logical name that the file does not have.
var ErrNotFound = errors.New("no such name")

// Destination returns the destination that has a logical name in [names].
func (f *File) Destination(logical string) (jms.Destination, error) {
	d, err := lookUp(f.doc.key("names"), f.doc.Names, logical)
	return jms.Destination(d), err
}

// A Socket has the settings and the endpoints of one socket: everything but its type.
type Socket struct {
	// Config is for the socket's constructor. Its key files have been read.
	Config        socket.Config
	Bind, Connect []string
}

// Socket returns the settings that have a logical name in [sockets]. It reads
// their key files at each call.
func (f *File) Socket(logical string) (Socket, error) {
	s, err := lookUp(f.doc.key("sockets"), f.doc.Sockets, logical)
	if err != nil {
		return Socket{}, err
	}
	cfg := socket.Config{
		Identity: s.Identity, Overflow: overflows[s.Overflow], QueueMessages: int(s.QueueMessages), QueueBytes: int(min(s.QueueBytes, math.MaxInt)),
		MaxMessageSize: int(min(s.MaxMessageSize, math.MaxInt)), HeartbeatInterval: time.Duration(s.HeartbeatInterval),
	}
	if err := s.Security.settings().Apply(&cfg); err != nil {
		return Socket{}, err
	}
	return Socket{Config: cfg, Bind: texts(s.Bind), Connect: texts(s.Connect)}, nil
}

// Attach binds and connects a socket, and returns the endpoints that it bound,
// with any wildcard filled in. After an error, close the socket.
func (s *Socket) Attach(to pattern.Socket) (bound []string, _ error) {
	for _, endpoint := range s.Bind {
		addr, err := to.Bind(endpoint)
		if err != nil {
			return nil, err
		}
		bound = append(bound, addr)
	}
	for _, endpoint := range s.Connect {
		if err := to.Connect(endpoint); err != nil {
			return nil, err
		}
	}
	return bound, nil
}

func lookUp[T any](at place, table map[name]T, logical string) (found T, _ error) {
	var n name
	err := n.UnmarshalText([]byte(logical))
	found, ok := table[n]
	if err != nil || !ok {
		return found, at.errorf("%.80q: %w%s", logical, ErrNotFound, suggest(logical, texts(slices.Sorted(maps.Keys(table)))))
	}
	return found, nil
}

type socketSection struct {
	place
	Bind              []bindEndpoint  `toml:"bind,empty"`
	Connect           []dialEndpoint  `toml:"connect,empty"`
	Identity          string          `toml:"identity"`
	QueueMessages     count           `toml:"queue_messages"`
	QueueBytes        size            `toml:"queue_bytes"`
	Overflow          overflow        `toml:"overflow"`
	MaxMessageSize    size            `toml:"max_message_size"`
	HeartbeatInterval duration        `toml:"heartbeat_interval"`
	Security          securitySection `toml:"security"`
}

type overflow string

var overflows = map[overflow]socket.Overflow{
	"wait": socket.Wait, "drop_newest": socket.DropNewest, "drop_oldest": socket.DropOldest, "keep_latest": socket.KeepLatest,
}

func (o *overflow) UnmarshalText(text []byte) error {
	return keyword(o, text, texts(slices.Sorted(maps.Keys(overflows)))...)
}

func (s *socketSection) check() error {
	endpoints := append(texts(s.Bind), texts(s.Connect)...)
	if len(endpoints) == 0 {
		return s.errorf("needs the key bind or connect")
	}
	if interval := time.Duration(s.HeartbeatInterval); interval > 0 && interval < time.Millisecond {
		return s.key("heartbeat_interval").errorf("write a duration of at least 1ms")
	}
	return errors.Join(
		distinct(s.key("bind"), s.Bind), distinct(s.key("connect"), s.Connect),
		s.Security.settings().CheckEndpoints(endpoints), s.Security.checkAdmits(),
	)
}
