package pattern

import (
	"context"
	"iter"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// receiver gives a type the methods that take messages from its peers in turn.
type receiver struct{ in *engine.Socket }

// Recv waits for the next message, which the caller then owns.
func (r receiver) Recv(ctx context.Context) (socket.Msg, error) {
	var m socket.Msg
	err := r.in.Recv(ctx, &m)
	return m, err
}

// RecvInto is like Recv, but overwrites the message in m and reuses its memory,
// so that a loop does not allocate.
func (r receiver) RecvInto(ctx context.Context, m *socket.Msg) error { return r.in.Recv(ctx, m) }

// TryRecv is like Recv, but returns [socket.ErrWouldBlock] in place of waiting.
func (r receiver) TryRecv() (socket.Msg, error) { return r.Recv(engine.NoWait) }

// RecvMessage waits for the next message and decodes it as an envelope. If it
// is not one, the error is an [*EnvelopeError], and the socket goes on working.
func (r receiver) RecvMessage(ctx context.Context) (*codec.Message, error) {
	return recvEnvelope(ctx, r.in.Recv, openBare)
}

// Readable returns a channel, for a select, that is closed once a message waits
// or the socket has closed. Follow it with TryRecv, since the message may be
// gone by then, and call it again for each select.
func (r receiver) Readable() <-chan struct{} { return r.in.Readable() }

// Messages yields what Recv returns, up to and including its first error.
func (r receiver) Messages(ctx context.Context) iter.Seq2[socket.Msg, error] {
	return messages(ctx, r.Recv)
}

func messages(ctx context.Context, recv func(context.Context) (socket.Msg, error)) iter.Seq2[socket.Msg, error] {
	return func(yield func(socket.Msg, error) bool) {
		for {
			m, err := recv(ctx)
			if !yield(m, err) || err != nil {
				return
			}
		}
	}
}
