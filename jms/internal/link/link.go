package link

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket/security"
)

const (
	// A link is congested while it has congestedAt bytes queued. Senders that can wait should
	// then do so.
	congestedAt = 8 << 20
	// A peer that lets maxQueued bytes pile up loses its link.
	maxQueued = 1 << 30
	// opCost is about the memory of an operation without its payloads.
	opCost = 512
)

var (
	errGoodbye = errors.New("the link was closed")
	errBehind  = errors.New("the peer is not reading")
)

// A Handler receives the operations and events of one link, for the Manager's owner. Its
// methods must not wait. They may call Send and End: no lock that those need is held.
type Handler interface {
	// Receive is given operations in order, one call at a time. It may overwrite the slice,
	// and may keep what the operations point to, but must not keep the slice.
	Receive(ops []wire.Op)
	// CongestionCleared is called when a link for which Congested has returned true has room
	// again.
	CongestionCleared()
	// Down is the last call. It returns before the next link to the same node comes up.
	Down()
}

func keyText(key security.PublicKey) string {
	if key == (security.PublicKey{}) {
		return ""
	}
	return key.String()
}

// A Link is an open connection to another node, or from a node to itself.
type Link struct {
	wire.Greeting
	// Key is the CURVE key that the peer holds, or zero. KeyText is the same key in Z85, or
	// empty. It is kept so that checking a message's rights need not encode the key.
	Key     security.PublicKey
	KeyText string
	// Address is the peer's address. Endpoint is what this side bound or dialled.
	Address, Endpoint string
	// Dialled says that this side dialled. Self says that both sides are the same node.
	Dialled, Self bool
	// Trusted says that both sides are the same node, or that one side is the home of a
	// replica set and the other is a replica of that set.
	Trusted bool
	// Sent and Received count messages.
	Sent, Received atomic.Uint64

	registration *trust.Registration // nil for a link within the process
	ctx          context.Context
	end          context.CancelCauseFunc
	done         chan struct{} // closed after Down
	key          string        // in its Manager's map of links
	// leadership is the latest that the peer has reported. The Manager's mu guards it.
	leadership *wire.Leadership
	// write passes operations on, and may wait.
	write func(ctx context.Context, ops []wire.Op) error

	calls   sync.Mutex // held during Up and Receive, so that Down comes after
	handler Handler

	mu           sync.Mutex
	queue        []wire.Op
	queued       atomic.Int64 // bytes, those being written included; changed only under mu
	wasCongested bool
	wake         chan struct{}
}

// Send queues op, and never waits. The link takes over op's slices.
func (l *Link) Send(op wire.Op) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queued.Add(int64(op.Size())) > maxQueued && !l.Self {
		l.end(errBehind)
		return
	}
	if wire.Merge(l.queue, &op) {
		return
	}
	l.queued.Add(opCost)
	l.queue = append(l.queue, op)
	if len(l.queue) == 1 {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

// Congested reports whether messages should be held back. After it has returned true, the
// Handler's CongestionCleared is called once the link has room.
func (l *Link) Congested() bool {
	if l.queued.Load() < congestedAt { // no lock, since this runs for each message
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	congested := l.queued.Load() >= congestedAt
	l.wasCongested = l.wasCongested || congested
	return congested
}

// End ends the link. It does not wait for the Handler's Down.
func (l *Link) End(cause error) { l.end(cause) }

// writeLoop writes the queued operations, until the link ends.
func (l *Link) writeLoop() {
	var batch []wire.Op
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.wake:
		}
		l.mu.Lock()
		batch, l.queue = l.queue, batch[:0]
		l.mu.Unlock()

		size, messages := tally(batch)
		l.Sent.Add(messages)
		if err := l.write(l.ctx, batch); err != nil {
			l.end(err)
			return
		}
		clear(batch)

		l.mu.Lock()
		left := l.queued.Add(-int64(size))
		cleared := l.wasCongested && left < congestedAt
		l.wasCongested = l.wasCongested && !cleared
		l.mu.Unlock()
		if cleared {
			l.handler.CongestionCleared()
		}
	}
}

// receive hands ops to the handler. At a Bye it stops, and ends the link.
func (l *Link) receive(ops []wire.Op) {
	var bye error
	for i := range ops {
		if ops[i].Kind == wire.Bye {
			ops, bye = ops[:i], byeCause(&ops[i])
			break
		}
	}
	l.calls.Lock()
	defer l.calls.Unlock()
	if l.ctx.Err() == nil && len(ops) > 0 {
		_, messages := tally(ops)
		l.Received.Add(messages)
		l.handler.Receive(ops)
	}
	if bye != nil {
		l.end(bye)
	}
}

func tally(ops []wire.Op) (size int, messages uint64) {
	for i := range ops {
		size += opCost + ops[i].Size()
		messages += uint64(len(ops[i].Payloads))
	}
	return size, messages
}

// byeCause returns the reason that a peer gave in its Bye.
func byeCause(bye *wire.Op) error {
	if bye.Error != nil {
		return bye.Error
	}
	return errGoodbye
}

// transmit returns a write function that sends each operation as one message, with the frames
// of route in front.
func transmit(send func(context.Context, ...[]byte) error, route ...[]byte) func(context.Context, []wire.Op) error {
	return func(ctx context.Context, ops []wire.Op) error {
		for i := range ops {
			frames, err := wire.Encode(&ops[i], route...)
			if err == nil {
				err = send(ctx, frames...)
			}
			if err != nil {
				return err
			}
		}
		return nil
	}
}
