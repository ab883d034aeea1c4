package rpc

import (
	"context"
	"maps"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Kind says which sides of a call send a stream.
type Kind string

// The kinds of method.
const (
	KindUnary        Kind = "unary"
	KindServerStream Kind = "server_stream"
	KindClientStream Kind = "client_stream"
	KindBidiStream   Kind = "bidi_stream"
)

// A Call describes one call to interceptors, and through [CallOf] to its handler. Change a
// Call only on the goroutine that it was given to.
type Call struct {
	// Method is the method's name. On a server it is "rpc.Unknown" for any method that the
	// server does not have, so that callers cannot invent new labels in metrics.
	Method string
	Kind   Kind
	// Peer is the other side. On a server it is the caller, and its User is the name that the
	// caller was authenticated under. On a client it is nil until the call has ended, and is
	// then the server that was asked last, if any was.
	Peer *socket.Peer
	// Metadata goes with the request, and ReplyMetadata with the reply or error that
	// ends the call.
	Metadata, ReplyMetadata Metadata

	hooks      *hooks
	mayHaveRun bool // on a client, in the latest attempt
}

// CallOf returns the call of a handler or a server interceptor, given its context or a context
// derived from that one. For any other context it returns nil.
func CallOf(ctx context.Context) *Call {
	call, _ := ctx.Value(engine.CallKey{}).(*Call)
	return call
}

// Metadata is named values that go with a request or a reply, as the properties of its
// envelope. Names are case-sensitive. A call fails if its metadata has more than 128 entries,
// or uses a name that belongs to the protocol: "error_code", or any name that starts with
// "rpc.".
type Metadata map[string]codec.Value

// Get returns the named value as text. It returns "" if there is no such value, or the value
// is bytes.
func (md Metadata) Get(name string) string {
	text, _ := md[name].AsString() // an error leaves it empty
	return text
}

// Set gives name a string as its value, and makes the map if it is nil.
func (md *Metadata) Set(name, value string) {
	if *md == nil {
		*md = Metadata{}
	}
	(*md)[name] = codec.StringValue(value)
}

// An Option changes one call. The zero Option changes nothing.
type Option struct {
	metadata      Metadata
	replyMetadata *Metadata
	key           string
	failFast      bool
}

// WithMetadata sends md with the request.
func WithMetadata(md Metadata) Option { return Option{metadata: md} }

// ReplyMetadata stores the metadata of the reply in md, once the call has ended.
func ReplyMetadata(md *Metadata) Option { return Option{replyMetadata: md} }

// Key sends the call to the server that key belongs to, whatever that server's load. Clients
// that connect to the same endpoints agree on which server that is. A key moves only when its
// server leaves, or to a server that joins. The empty key means no key.
func Key(key string) Option { return Option{key: key} }

// FailFast makes the call fail with [Unavailable] if no server is connected. By default a call
// waits for a server until its context ends.
func FailFast() Option { return Option{failFast: true} }

// merge returns one Option that does what all of options do. It has its own copy
// of the metadata, since interceptors add to that.
func merge(options []Option) (all Option) {
	for _, o := range options {
		if all.metadata == nil {
			all.metadata = maps.Clone(o.metadata)
		} else {
			maps.Copy(all.metadata, o.metadata)
		}
		if o.replyMetadata != nil {
			all.replyMetadata = o.replyMetadata
		}
		if o.key != "" {
			all.key = o.key
		}
		all.failFast = all.failFast || o.failFast
	}
	return all
}
