package pattern

import (
	"context"
	"errors"
	"iter"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// receiver gives a type the methods that take messages from its peers in round robin.
type receiver struct {
	in      *engine.Socket
	framing framing
}

// Recv waits for the next message, which the caller then owns.
func (r receiver) Recv(ctx context.Context) (socket.Msg, error) {
	var m socket.Msg
	err := r.in.Recv(ctx, engine.Sink{Msg: &m})
	return m, err
}

// RecvInto is like Recv, but overwrites the message in m and reuses its memory,
// so that a loop does not allocate.
func (r receiver) RecvInto(ctx context.Context, m *socket.Msg) error {
	return r.in.Recv(ctx, engine.Sink{Msg: m})
}

// RecvBatch waits for a message, and also receives the messages that already wait behind it,
// up to len(ms) in all. It overwrites the first n elements of ms as RecvInto does. With an
// error, n is 0.
func (r receiver) RecvBatch(ctx context.Context, ms []socket.Msg) (n int, err error) {
	return r.in.RecvBatch(ctx, engine.Batch{Msgs: ms})
}

// TryRecv is like Recv, but returns [socket.ErrWouldBlock] in place of waiting.
func (r receiver) TryRecv() (socket.Msg, error) { return r.Recv(engine.NoWait) }

// RecvMessage waits for the next message and decodes it as an envelope. If it
// is not one, the error is an [*EnvelopeError], and the socket goes on working.
func (r receiver) RecvMessage(ctx context.Context) (*codec.Message, error) {
	m := new(codec.Message)
	return orNil(m, r.RecvMessageInto(ctx, m))
}

// RecvMessageInto is like RecvMessage, but overwrites m and the bytes of its
// body, as [codec.UnmarshalInto] does, so that a loop does not allocate.
func (r receiver) RecvMessageInto(ctx context.Context, m *codec.Message) error {
	var l engine.Loan
	return r.recvLoan(ctx, &l, m)
}

// recvLoan receives an envelope into m, by way of l.
func (r receiver) recvLoan(ctx context.Context, l *engine.Loan, m *codec.Message) error {
	if m == nil {
		return errNilMessage
	}
	if err := r.in.Recv(ctx, engine.Sink{Loan: l}); err != nil {
		return err
	}
	return r.framing.open(l, m)
}

// RecvMessageBatch is RecvBatch for envelopes. It overwrites ms as RecvMessageInto does, and
// ms[:n] are the messages received.
//
// A message that is not an envelope is left out, and the error joins an [*EnvelopeError] for
// each such message. So, as with an [io.Reader], handle ms[:n] before the error. With any
// other error, n is 0.
func (r receiver) RecvMessageBatch(ctx context.Context, ms []codec.Message) (n int, err error) {
	return r.recvEnvelopes(ctx, ms, func([][]byte) {})
}

// recvEnvelopes is RecvMessageBatch, and calls routed for each message in ms[:n].
func (r receiver) recvEnvelopes(ctx context.Context, ms []codec.Message, routed func(route [][]byte)) (n int, err error) {
	var loans [32]engine.Loan
	var faults []error
	// Bad messages count towards the limit. Otherwise a flood of them would never end the
	// call.
	for left := len(ms); ; ctx = engine.NoWait {
		got, err := r.in.RecvBatch(ctx, engine.Batch{Loans: loans[:min(left, len(loans))]})
		if err != nil && left == len(ms) {
			return 0, err
		}
		for i := range loans[:got] {
			if err := r.framing.open(&loans[i], &ms[n]); err != nil {
				faults = append(faults, err)
				continue
			}
			routed(loans[i].Route)
			n++
		}
		left -= got
		if left == 0 || got < len(loans) {
			return n, errors.Join(faults...)
		}
	}
}

// Readable returns a channel for use in a select. The channel is closed once a message waits
// or the socket has closed. Follow it with TryRecv, since another goroutine may have taken the
// message by then. Call Readable again for each select.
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
