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
	// Past congestedAt bytes, those who can wait should.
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

// A Handler is the owner's side of one link. Its methods are called with no
// lock of this package held that Send or End needs, and must not wait.
type Handler interface {
	// Receive is given operations in order, one call at a time. It may keep
	// what they point to, and overwrite the slice, but not keep that.
	Receive(ops []wire.Op)
	// Eased says that a link that was Congested no longer is.
	Eased()
	// Down is the last call. It returns before the same node's next link is up.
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
	// Key is the CURVE key that the peer holds, or zero. KeyText is that in Z85, or
	// empty, so that judging a message encodes nothing.
	Key     security.PublicKey
	KeyText string
	// Address is the peer's, and Endpoint what this side bound or dialled.
	Address, Endpoint string
	// Dialled says that this side dialled, and Self that both sides are one node.
	Dialled, Self bool
	// Trusted says that they are, or that one is a replica set's home and the other a
	// member of that set.
	Trusted bool
	// Sent and Received count messages.
	Sent, Received atomic.Uint64

	pass *trust.Registration // nil for a link within the process
	ctx  context.Context
	end  context.CancelCauseFunc
	done chan struct{} // closed after Down
	key  string        // among its Manager's links
	// leadership is the last that the peer has told of. Its Manager's mu guards it.
	leadership *wire.Leadership
	// write passes operations on, and may wait.
	write func(ctx context.Context, ops []wire.Op) error

	calls   sync.Mutex // held during Up and Receive, so that Down comes after
	handler Handler

	mu      sync.Mutex
	queue   []wire.Op
	queued  atomic.Int64 // bytes, those being written included; changed only under mu
	watched bool
	wake    chan struct{}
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

// Congested reports whether messages should be held back. If so, Eased follows.
func (l *Link) Congested() bool {
	if l.queued.Load() < congestedAt { // it is asked for each message
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	congested := l.queued.Load() >= congestedAt
	l.watched = l.watched || congested
	return congested
}

// End ends the link, and does not wait for that.
func (l *Link) End(cause error) { l.end(cause) }

// drain writes what is queued, until the link ends.
func (l *Link) drain() {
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
		eased := l.watched && left < congestedAt
		l.watched = l.watched && !eased
		l.mu.Unlock()
		if eased {
			l.handler.Eased()
		}
	}
}

// receive hands ops to the handler, up to a bye.
func (l *Link) receive(ops []wire.Op) {
	var bye error
	for i := range ops {
		if ops[i].Kind == wire.Bye {
			ops, bye = ops[:i], farewell(&ops[i])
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

// farewell returns why a peer said bye.
func farewell(bye *wire.Op) error {
	if bye.Error != nil {
		return bye.Error
	}
	return errGoodbye
}

// transmit returns a write that sends each operation behind route.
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
