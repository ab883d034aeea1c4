package pattern

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// EnvelopeError is returned when a received message should be an envelope, and is not.
type EnvelopeError struct {
	// Msg is the message as it came, so that it is not lost.
	Msg socket.Msg
	// Err says what is wrong with it.
	Err error
}

func (e *EnvelopeError) Error() string {
	if e.Msg.Peer == nil {
		return fmt.Sprintf("message: %v", e.Err)
	}
	return fmt.Sprintf("message from %s: %v", e.Msg.Peer.Address, e.Err)
}

// Unwrap returns e.Err.
func (e *EnvelopeError) Unwrap() error { return e.Err }

// A head is all of an envelope but the contents of its body. The head is encoded before the
// socket's lock is taken, so that the message is checked and its size is known. The body is
// then copied from the message straight into the peer's send queue.
type head struct{ bytes []byte }

var heads = sync.Pool{New: func() any { return new(head) }}

// maxHead bounds the buffers that the pool keeps.
const maxHead = 64 << 10

// encode makes h the head of m's envelope, and returns the envelope's size.
func (h *head) encode(m *codec.Message) (size int, err error) {
	h.bytes, size, err = codec.AppendHead(h.bytes[:0], m)
	return len(h.bytes) + size, err
}

func (h *head) appendEnvelope(dst []byte, m *codec.Message) []byte {
	return codec.AppendTail(append(dst, h.bytes...), m)
}

func (h *head) release() {
	if cap(h.bytes) <= maxHead {
		heads.Put(h)
	}
}

// An outlet is a role of the engine that sends.
type outlet interface {
	Send(context.Context, *engine.Message) error
}

// sendEnvelope sends frames and then m's envelope, as one message.
func sendEnvelope(ctx context.Context, to outlet, m *codec.Message, frames ...[]byte) error {
	h := heads.Get().(*head)
	size, err := h.encode(m)
	if err == nil {
		msg := &engine.Message{Frames: frames, LastSize: size, AppendLast: func(dst []byte) []byte { return h.appendEnvelope(dst, m) }}
		// A call through the interface would move msg, and the caller's m, to the heap.
		switch to := to.(type) {
		case *engine.Balancer:
			err = to.Send(ctx, msg)
		case *engine.Router:
			err = to.Send(ctx, msg)
		case *engine.Publisher:
			err = to.Send(ctx, msg)
		case *engine.Subscriber:
			err = to.Send(ctx, msg)
		case *engine.Requester:
			err = to.Send(ctx, msg)
		default:
			err = to.(*engine.Replier).Send(ctx, msg)
		}
	}
	h.release()
	return err
}

// errNilMessage is checked for before a message is taken from its queue.
var errNilMessage = errors.New("the message to receive into is nil")

// A framing says which frames a socket type allows in front of an envelope.
type framing int

const (
	// bare allows only the empty frame that a REP's reply has.
	bare framing = iota
	// published allows a topic.
	published
)

// split returns the envelope among a message's frames, and its topic if it has
// one. Any other frame would be lost, so it is an error.
func (f framing) split(frames [][]byte) (topic, envelope []byte, err error) {
	switch {
	case len(frames) == 1:
		return nil, frames[0], nil
	case len(frames) == 2 && (f == published || len(frames[0]) == 0):
		return frames[0], frames[1], nil
	}
	return nil, nil, fmt.Errorf("%w: the message has %d frames, and an envelope is one", codec.ErrInvalid, len(frames))
}

// open decodes the envelope in l into m, from the block that it was read into,
// and ends the loan.
func (f framing) open(l *engine.Loan, m *codec.Message) error {
	envelope, alone := l.Frame()
	lastDestination := m.Destination
	var topic []byte
	var err error
	if !alone {
		var room [2][]byte
		topic, envelope, err = f.split(l.AppendFrames(room[:0]))
	}
	switch {
	case err != nil:
		*m = codec.Message{}
	case l.Keepable():
		err = codec.UnmarshalInPlace(envelope, m)
	default:
		err = codec.UnmarshalInto(envelope, m)
	}
	if err != nil {
		err = notAnEnvelope(l, err)
	} else if len(topic) > 0 && m.Destination == "" && utf8.Valid(topic) {
		m.Destination = topicDestination(topic, lastDestination)
	}
	l.Return()
	return err
}

// topicDestination returns the destination of a topic. It returns last if that is the same,
// which saves an allocation.
func topicDestination(topic []byte, last string) string {
	if name, ok := strings.CutPrefix(last, topicScheme); ok && name == string(topic) {
		return last
	}
	return topicScheme + string(topic)
}

func notAnEnvelope(l *engine.Loan, cause error) error {
	bad := &EnvelopeError{Msg: socket.Msg{Peer: l.Peer}, Err: cause}
	bad.Msg.Set(l.AppendFrames(slices.Clip(l.Route))...)
	return bad
}

// orNil returns m, or nil with an error.
func orNil(m *codec.Message, err error) (*codec.Message, error) {
	if err != nil {
		return nil, err
	}
	return m, nil
}
