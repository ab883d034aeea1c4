package jms

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/offer"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// patience bounds the waits that are only a courtesy: for the first dials to
// end, and for homes to hear of a close.
const patience = time.Second

// A Node is a JMS provider and a connection to it, as a library.
type Node struct {
	linkHook
	sessionHook

	// A node has two sides. Its home holds messages, and its client, which is
	// this package, sends and consumes. The client reaches its own home over a
	// link as it does any other, so there is one path for both.
	home    *home.Home
	links   *link.Manager
	planner *partition.Planner
	log     *slog.Logger
	// policy is shared by a member and its set's home.
	policy    *atomic.Pointer[policy]
	reloads   reloads
	intercept func(Access, *codec.Message) error
	setsUser  bool
	tracer    Tracer
	// member is set if the node is a member of a replica set, and term if it is a set's home.
	member *membership
	term   *leaderTerm

	ctx      context.Context // ends when the node stops
	stop     context.CancelCauseFunc
	running  sync.WaitGroup
	closed   chan struct{}
	closeErr error

	idPrefix string
	lastID   atomic.Uint64
	// started says that Open has made its dials, and discovering that there is a linker.
	started, discovering atomic.Bool
	lastRefusal          atomic.Int64 // the second in which one was last logged
	// suspects orders the handlers of messages that may have caused a crash.
	suspects *semaphore.Weighted
	uploads  uploads
	// readyChecks lets the callers of Ready share one check.
	readyChecks singleflight.Group
	drainer     drainer

	// mu guards the rest, and every type of this package that hangs from it. It
	// may be held while calling the home or a link, and never the other way.
	mu       sync.Mutex
	changed  signal
	interest broadcast
	conns    map[string]*conn // by node
	self     *conn
	watchers watchers
	// generation grows whenever the homes of some destination may have changed.
	generation  uint64
	lastNumber  uint64 // of calls and attachments
	turn        int
	sender      sender
	consumers   map[*Consumer]struct{}
	covers      map[coverKey]*cover
	lateReplies uint64
	// expectsReplies says that a message has been sent with a ReplyTo at this node.
	expectsReplies bool
	linker         *linker
	called         map[string]int // how many calls wait for a link to each node
	// setOffers has what each replica set was a home of when it was last linked.
	setOffers map[string]*offer.Set
	// awayOffers has the same of the other homes that are not linked, and may come back.
	awayOffers map[string]*offer.Set
	// setChanges grows whenever a set is linked or lost, or a member tells of its leader.
	setChanges uint64
	// setsAreLate says that a call has waited in vain for a set since one was last linked.
	setsAreLate bool

	// The ends of spans have a queue of their own, so that a slow callback does not lengthen them.
	callbacks, spanEnds callbackQueue
	// uncommitted has the completions of the sends that transactions hold.
	uncommitted list.List
}

// ID returns the random name by which other nodes know this one. It is kept in
// the node's directory, so the node may change its address. A member of a replica
// set has a new one at each start, and its set has [ReplicaSetStats.ID].
func (n *Node) ID() string { return n.home.ID() }

// Bind listens on one more endpoint, and returns it with any wildcard filled in.
func (n *Node) Bind(endpoint string) (string, error) { return n.links.Bind(endpoint) }

// Endpoints returns those that the node listens on.
func (n *Node) Endpoints() []string { return n.links.Endpoints() }

// Connect keeps a link to the node at endpoint, as Config.Peers does.
func (n *Node) Connect(endpoint string) error { return n.links.Connect(endpoint, link.Static) }

// Disconnect undoes a Connect.
func (n *Node) Disconnect(endpoint string) error { return n.links.Disconnect(endpoint, link.Static) }

// Done returns a channel that is closed when the node stops: on Close, or by
// itself if its store fails.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err returns why the node has stopped, or nil.
func (n *Node) Err() error { return context.Cause(n.ctx) }

// Close stops the node, and syncs its store. Calls that are waiting fail. What
// its consumers have not acknowledged is delivered again, and the outbox goes on
// at the next start if there is a directory. The leader of a replica set hands over
// first. Close may be called again.
//
// It waits for the callbacks of [OnCompletion], unless one takes over a second, as one
// that calls Close does. The rest then run after that one has returned.
func (n *Node) Close() error {
	n.stop(net.ErrClosed)
	<-n.closed
	return n.closeErr
}

func (n *Node) shutdown() {
	defer close(n.closed)
	if err := n.Err(); !errors.Is(err, net.ErrClosed) && n.term == nil { // a member tells of its own
		n.log.Error("stopping", "cause", err)
	}
	n.mu.Lock()
	for c := range n.consumers {
		c.detach()
	}
	n.sender.sweep()
	// Its answer comes after all that the home has promised to anyone.
	barrier := n.self.ask(wire.Op{Kind: wire.Poll})
	n.mu.Unlock()
	if errors.Is(n.Err(), net.ErrClosed) {
		linger(barrier)
	}

	var err error
	if n.member != nil {
		err = n.member.close()
	}
	err = cmp.Or(err, n.links.Close())
	n.mu.Lock()
	n.sender.fail(n.Err())
	n.discardUncommitted()
	n.mu.Unlock()
	n.running.Wait()
	n.logLostPosts()
	n.closeErr = cmp.Or(n.home.Close(), err)
	n.spanEnds.drain()
	n.callbacks.drain()
}

// logLostPosts logs the posted messages that end with the node.
func (n *Node) logLostPosts() {
	for _, q := range n.home.Stats().Queues {
		if q.Messages > 0 && !q.Durable && wire.IsOutbox(q.Name) {
			n.log.Error("posted messages are lost: call Flush before Close, or give the node a directory", "destination", q.For, "count", q.Messages)
		}
	}
}

// locked runs f with mu held, unless the node has stopped.
func (n *Node) locked(f func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if err := n.Err(); err != nil {
		return err
	}
	return f()
}

func (n *Node) notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.changed.raise()
}
