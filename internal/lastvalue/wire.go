package lastvalue

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A message has three frames: a stamp, a topic or a prefix, and an envelope.
const (
	messageFrames = 3
	stampSize     = 17
	// The stamp's frame is short, so its header has two bytes.
	stampStart, stampEnd = 2, 2 + stampSize
)

// The kinds of message.
const (
	kindValue    = 'V'
	kindDeletion = 'D'
	kindBegin    = 'B' // of a prefix's snapshot
	kindEnd      = 'E'
	kindBehind   = 'G' // the publisher has begun to defer updates
	kindSynced   = 'S' // the publisher has sent all that there is
)

// A stamp says what a message is, and places an update among those of its topic.
type stamp struct {
	kind byte
	// birth numbers the topic among all the topics that the publisher has created, from 1. A
	// topic that is deleted and set again has a new birth. In a kindBegin message it is the
	// latest birth so far.
	birth uint64
	// version counts the topic's updates since its birth, from 1. In a kindBegin message it
	// counts the subscriptions and cancellations that the publisher has read on the
	// connection.
	version uint64
}

func (s stamp) put(frame []byte) {
	frame[0] = s.kind
	binary.BigEndian.PutUint64(frame[1:], s.birth)
	binary.BigEndian.PutUint64(frame[9:], s.version)
}

// stampOf reads a frame of at least stampSize bytes.
func stampOf(frame []byte) stamp {
	return stamp{frame[0], binary.BigEndian.Uint64(frame[1:]), binary.BigEndian.Uint64(frame[9:])}
}

// parseStamp checks the form of a message, and returns its stamp.
func parseStamp(frames [][]byte) (stamp, error) {
	if len(frames) != messageFrames || len(frames[0]) < stampSize {
		return stamp{}, fmt.Errorf("%w: a feed's message has %d frames, of which the first is a stamp of %d bytes", socket.ErrProtocol, messageFrames, stampSize)
	}
	s := stampOf(frames[0])
	if (s.kind == kindValue || s.kind == kindDeletion) && (s.birth == 0 || s.version == 0) {
		return stamp{}, fmt.Errorf("%w: an update's birth and version count from 1", socket.ErrProtocol)
	}
	return s, nil
}

func appendMessage(dst []byte, s stamp, topic string, envelope []byte) []byte {
	var frame [stampSize]byte
	s.put(frame[:])
	dst = append(zmtp.AppendHeader(dst, zmtp.More, stampSize), frame[:]...)
	dst = append(zmtp.AppendHeader(dst, zmtp.More, len(topic)), topic...)
	return append(zmtp.AppendHeader(dst, 0, len(envelope)), envelope...)
}

// AppendValue appends the message that sets a topic, for [Store.Apply] to number.
func AppendValue(dst []byte, topic string, envelope []byte) []byte {
	return appendMessage(dst, stamp{kind: kindValue}, topic, envelope)
}

// AppendDeletion appends the message that deletes a topic, for [Store.Apply] to number.
func AppendDeletion(dst []byte, topic string) []byte {
	return appendMessage(dst, stamp{kind: kindDeletion}, topic, deletion)
}

// deletion is the envelope of a deletion, which only a plain SUB reads.
var deletion = marshal(&codec.Message{Type: "deleted"})

// marshal encodes a message of this package, which cannot fail.
func marshal(m *codec.Message) []byte {
	envelope, _ := codec.Marshal(m)
	return envelope
}

// Unstamped returns an update as a plain SUB is sent it: the topic and the envelope.
func Unstamped(wire []byte) []byte { return wire[stampEnd:] }

// Measure returns an update's topic, and the size of its frames together. The size is never
// less than that of the topic's deletion, so that any topic that can be set can also be
// deleted.
func Measure(wire []byte) (topic []byte, payload int) {
	_, topic, n := zmtp.NextFrame(Unstamped(wire))
	_, envelope, _ := zmtp.NextFrame(wire[stampEnd+n:])
	return topic, stampSize + len(topic) + max(len(envelope), len(deletion))
}

// Hello is what each side of a feed sends in the handshake.
type Hello struct {
	Name, Codec string
	// Epoch distinguishes a publisher from all others, and from itself before a restart. A
	// subscriber has no epoch.
	Epoch string
	// MaxLag is the size of a subscriber's Window.
	MaxLag int
}

const (
	helloType = "feed"
	// maxHelloSize bounds the work of parsing a hello, which is done under a lock.
	maxHelloSize = 4 << 10
	// MaxNameSize bounds the names of a feed and of its codec, so that a hello fits.
	MaxNameSize = 255
)

// Marshal returns the hello's envelope.
func (h Hello) Marshal() []byte {
	m := &codec.Message{Type: helloType}
	m.SetProperty("name", codec.BytesValue([]byte(h.Name)))
	m.SetProperty("codec", codec.BytesValue([]byte(h.Codec)))
	m.SetProperty("epoch", codec.BytesValue([]byte(h.Epoch)))
	m.SetProperty("max_lag", codec.IntValue(int64(h.MaxLag)))
	return marshal(m)
}

// ParseHello reports false unless data is the hello of a feed.
func ParseHello(data []byte) (h Hello, ok bool) {
	var m codec.Message
	if len(data) > maxHelloSize || codec.UnmarshalInPlace(data, &m) != nil || m.Type != helloType {
		return Hello{}, false
	}
	text := func(name string) string {
		value, _ := m.Property(name).AsBytes() // what is missing is empty
		return string(value)
	}
	lag, _ := m.Property("max_lag").AsInt() // what is missing is zero
	return Hello{Name: text("name"), Codec: text("codec"), Epoch: text("epoch"), MaxLag: int(min(max(lag, 0), math.MaxInt))}, true
}
