package pattern

import (
	"context"
	"fmt"
	"sync"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/socket"
)

// EnvelopeError is the error of a message that was to be an envelope and is not.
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

// maxScratch bounds the buffers that the pools below keep.
const maxScratch = 1 << 20

var (
	encodeScratch = sync.Pool{New: func() any { return new([]byte) }}
	recvScratch   = sync.Pool{New: func() any { return new(socket.Msg) }}
)

// withEncoded calls send with m's envelope, which is valid only during the call.
func withEncoded(m *codec.Message, send func(envelope []byte) error) error {
	scratch := encodeScratch.Get().(*[]byte)
	defer encodeScratch.Put(scratch)
	envelope, err := codec.Append((*scratch)[:0], m)
	if cap(envelope) <= maxScratch {
		*scratch = envelope
	}
	if err != nil {
		return err
	}
	return send(envelope)
}

// An opener decodes the envelope among the frames of a message.
type opener func(frames [][]byte) (*codec.Message, error)

// recvEnvelope receives a message and opens it.
func recvEnvelope(ctx context.Context, recv func(context.Context, *socket.Msg) error, open opener) (*codec.Message, error) {
	msg := recvScratch.Get().(*socket.Msg)
	if err := recv(ctx, msg); err != nil {
		return nil, err
	}
	m, err := open.from(*msg)
	if err == nil && len(msg.Frames[len(msg.Frames)-1]) <= maxScratch {
		recvScratch.Put(msg)
	}
	return m, err
}

func (open opener) from(msg socket.Msg) (*codec.Message, error) {
	m, err := open(msg.Frames)
	if err != nil {
		return nil, &EnvelopeError{Msg: msg, Err: err}
	}
	return m, nil
}

// openBare takes an envelope alone, or behind the empty frame that a REP's
// reply has. Any other frame would be lost, so it is an error.
func openBare(frames [][]byte) (*codec.Message, error) {
	if len(frames) == 2 && len(frames[0]) == 0 {
		frames = frames[1:]
	}
	if len(frames) != 1 {
		return nil, fmt.Errorf("%w: the message has %d frames, and an envelope is one", codec.ErrInvalid, len(frames))
	}
	return codec.Unmarshal(frames[0])
}
