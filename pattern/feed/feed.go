// Package feed publishes state that a subscriber can trust, whenever it joins and however
// slow it is. A [Publisher] keeps the last value of each topic. A [Subscriber] gets the
// current values of its prefixes and then every update. If it falls behind, loses its
// connection or outlives its publisher, it is told so, and catches up by itself.
//
// Both sides share one declaration:
//
//	var Prices = feed.Feed[Quote]{Name: "prices"}
//
// A publisher is a PUB socket, so any ZeroMQ SUB can read its live updates. The manual is
// docs/feeds.md.
//
// Of Skein it imports codec, socket, transport, lastvalue, typed, the engine, and rpc for
// its Codec.
package feed

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/internal/typed"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

// A Feed is a set of topics, each with a value of type T. By default a value is encoded as
// package codec encodes an object.
type Feed[T any] struct {
	// Name distinguishes the feed from other feeds, in at most 255 bytes. A subscriber refuses
	// a publisher whose feed or codec has another name.
	Name string
	// Codec is the format of the values. By default it is msgpack.
	Codec *Codec

	_ [0]func() // not comparable, so that it can gain any field
}

// A Codec encodes values in a format other than msgpack, as it does for calls.
type Codec = rpc.Codec

// Config sets up a [Publisher] or a [Subscriber]. The zero value of each field is its
// default.
type Config struct {
	// Socket has the settings of the connections, as for a PUB or a SUB socket. Here a
	// subscriber's HeartbeatInterval and RedialMax are 1 s by default.
	//
	// If a publisher's Overflow is [socket.Wait], Set and Delete wait for the slowest
	// subscriber, so that no subscriber falls behind. The other policies apply only to plain
	// SUB sockets.
	Socket socket.Config

	// MaxTopics bounds a publisher's topics. It is 5,000,000 by default.
	MaxTopics int
	// MaxBytes bounds the size of a publisher's topics as they are sent. Each topic counts as
	// its name, its envelope, and about 25 bytes more. The default is 1 GiB.
	//
	// A subscriber keeps only the topics' names. It disconnects if they exceed twice its own
	// MaxTopics or MaxBytes.
	MaxBytes int

	// MaxLag keeps a slow subscriber's values fresh, and is set on the subscriber. Once MaxLag
	// updates are on their way to its Recv, the subscriber is behind, and is sent only the
	// last value of each topic. By default a subscriber is behind only when every queue and
	// buffer on the way is full.
	MaxLag int
}

func (c Config) limits() lastvalue.Limits {
	return lastvalue.Limits{Topics: cmp.Or(c.MaxTopics, 5_000_000), Bytes: cmp.Or(c.MaxBytes, 1<<30)}
}

// defaultCodec stands for a nil Codec. Package typed takes its nil functions to mean msgpack.
var defaultCodec = &Codec{Name: typed.Default}

func (f Feed[T]) codec() *Codec { return cmp.Or(f.Codec, defaultCodec) }

func (f Feed[T]) hello() lastvalue.Hello {
	return lastvalue.Hello{Name: f.Name, Codec: f.codec().Name}
}

// check says what is wrong with the feed as it was declared, or with cfg.
func (f Feed[T]) check(cfg Config) error {
	switch {
	case f.Name == "":
		return errors.New("a Feed needs a Name")
	case max(len(f.Name), len(f.codec().Name)) > lastvalue.MaxNameSize:
		return fmt.Errorf("the Name of a Feed, and of its Codec, may have %d bytes", lastvalue.MaxNameSize)
	case cfg.MaxTopics < 0:
		return errors.New("bad Config.MaxTopics: it is negative; leave it zero for the default")
	case cfg.MaxBytes < 0:
		return errors.New("bad Config.MaxBytes: it is negative; leave it zero for the default")
	case cfg.MaxLag < 0:
		return errors.New("bad Config.MaxLag: it is negative; leave it zero for no limit")
	case f.Codec != nil:
		return typed.Check(f.Codec.Name, f.Codec.Marshal, f.Codec.Unmarshal)
	}
	return nil
}
