// Package callwire is the format of what callers and servers send each other
// besides requests and replies: signals, the parts of stream items, and the
// envelopes of failures. docs/call-protocol.md describes it.
//
// It imports only codec, and does no I/O.
package callwire

import (
	"encoding/binary"
	"math"

	"github.com/skeinmq/skein/codec"
)

// The types of signal.
const (
	// TypeHello says which features the sender supports, and what its limits are.
	TypeHello = "hello"
	// TypeGoAway says that the server takes no more requests on this connection.
	TypeGoAway = "goaway"
	// TypeCancel says that the caller no longer waits for a call.
	TypeCancel = "cancel"
	// TypeCredit lets the peer send more of a stream.
	TypeCredit = "credit"
)

// maxSignalSize bounds the work of parsing a signal, which is done under a lock.
const maxSignalSize = 4 << 10

// A Signal is an envelope that is alone in its message. It has the fields that
// its Type names.
type Signal struct {
	Type  string
	Hello Hello
	// Call is the id of the call that a cancel or a credit is for.
	Call uint32
	// Expired is set in a cancel whose reason is the call's deadline.
	Expired bool
	// Bytes is what a credit adds.
	Bytes int
	// Accepted is, in a go-away, how many of the caller's messages the server had read, not
	// counting signals. The server does not handle the requests that follow those messages.
	Accepted uint64
}

// Hello has the features and the limits of a peer. A limit of zero means no limit.
type Hello struct {
	Signals, Streams             bool
	MaxSize, MaxFrames, MaxCalls int
}

// Marshal returns the signal's envelope.
func (s Signal) Marshal() []byte {
	m := &codec.Message{Type: s.Type}
	call := codec.BytesValue(binary.LittleEndian.AppendUint32(nil, s.Call))
	switch s.Type {
	case TypeHello:
		m.SetProperty("signals", codec.BoolValue(s.Hello.Signals))
		m.SetProperty("streams", codec.BoolValue(s.Hello.Streams))
		m.SetProperty("max_size", codec.IntValue(int64(s.Hello.MaxSize)))
		m.SetProperty("max_frames", codec.IntValue(int64(s.Hello.MaxFrames)))
		m.SetProperty("max_calls", codec.IntValue(int64(s.Hello.MaxCalls)))
	case TypeGoAway:
		m.SetProperty("accepted", codec.IntValue(int64(s.Accepted)))
	case TypeCancel:
		m.SetProperty("call", call)
		m.SetProperty("expired", codec.BoolValue(s.Expired))
	case TypeCredit:
		m.SetProperty("call", call)
		m.SetProperty("bytes", codec.IntValue(int64(s.Bytes)))
	}
	return marshal(m)
}

// marshal encodes a message of this package. That cannot fail, since the message's strings are
// known to be UTF-8.
func marshal(m *codec.Message) []byte {
	envelope, _ := codec.Marshal(m)
	return envelope
}

// ParseSignal reports false unless frame is a known signal, with the properties that its type
// needs.
func ParseSignal(frame []byte) (s Signal, ok bool) {
	var m codec.Message
	if len(frame) > maxSignalSize || codec.UnmarshalInPlace(frame, &m) != nil {
		return Signal{}, false
	}
	s.Type = m.Type
	switch s.Type {
	case TypeHello:
		s.Hello = Hello{
			Signals: flag(&m, "signals"), Streams: flag(&m, "streams"),
			MaxSize: amount(&m, "max_size"), MaxFrames: amount(&m, "max_frames"), MaxCalls: amount(&m, "max_calls"),
		}
		return s, true
	case TypeGoAway:
		accepted, err := m.Property("accepted").AsInt()
		s.Accepted = uint64(accepted)
		return s, err == nil && accepted >= 0
	case TypeCancel:
		s.Expired = flag(&m, "expired")
	case TypeCredit:
		s.Bytes = amount(&m, "bytes")
	default:
		return Signal{}, false
	}
	call, _ := m.Property("call").AsBytes() // after an error call is empty, which ParseID refuses
	s.Call, ok = ParseID(call)
	return s, ok
}

// ParseID reports false if frame cannot be the id of a call.
func ParseID(frame []byte) (id uint32, ok bool) {
	if len(frame) != IDSize {
		return 0, false
	}
	return binary.LittleEndian.Uint32(frame), true
}

// IDSize is the size of the frame that has a call's id.
const IDSize = 4

// flag returns an optional property that is false by default.
func flag(m *codec.Message, name string) bool {
	set, _ := m.Property(name).AsBool()
	return set
}

// amount returns an optional property that is zero by default. The result is
// small enough to be added to another.
func amount(m *codec.Message, name string) int {
	n, _ := m.Property(name).AsInt()
	return int(min(max(n, 0), math.MaxInt/4))
}
