package jms

import (
	"container/list"
	"log/slog"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/jms/internal/hosted"
	"github.com/skeinmq/skein/jms/internal/link"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A client is the part of a node that sends and consumes. It reaches its node's own home over a
// link, as it does any other home, so there is one path for both.
//
// The unexported methods of the client, and of the types that point to it, are called with mu held
// if they use the state that mu guards. The exceptions say so, or visibly take the lock themselves,
// with mu.Lock or locked.
type client struct {
	clientConfig
	// links is set as soon as the link manager has opened. The link to the node itself is up
	// before then, so the handling of that link must not use this field.
	links *link.Manager

	// ids makes the ids of messages and transactions.
	ids *wire.IDSource
	// lastSession is the number of the newest session of a listener.
	lastSession atomic.Uint64
	// poisonSlots keeps apart the handlers of messages that may have caused a crash.
	poisonSlots *semaphore.Weighted

	// mu guards the fields below, and the state of every type that points to the client. It may
	// be held while calling the home or a link, but neither of those may call the client while
	// holding a lock of its own.
	mu sync.Mutex

	// The links, and what the nodes at their other ends are homes of.
	conns map[string]*conn // by node id
	self  *conn            // the link to the node's own home
	// changed wakes the calls that wait for a link, a leader or an answer.
	changed  signal
	watchers watchers
	// generation grows whenever the homes of some destination may have changed.
	generation    uint64
	lastRequestID uint64 // numbers both calls and attachments
	rotation      int    // chooses among equal homes, round robin
	// unlinkedHosted has the destinations of each home that is not linked but may come back.
	unlinkedHosted map[string]*hosted.Set

	// Replica sets.
	replicaSetHosted map[string]*hosted.Set // the destinations of each, from when it was last linked
	// replicaSetChanges grows whenever a replica set is linked or lost, or a replica names a leader.
	replicaSetChanges uint64
	// replicaSetsAreLate says that a call has waited in vain for a replica set since the last
	// time that one was linked.
	replicaSetsAreLate bool

	// Sending.
	sender sender
	// The ends of spans have their own queue, so that a slow callback does not lengthen a span.
	callbacks, spanEnds callbackQueue
	// uncommitted has the completions of the sends that transactions hold.
	uncommitted list.List
	// expectsReplies says that a message has been sent with a ReplyTo at this node.
	expectsReplies bool
	lateReplies    uint64 // replies that came after their Request had returned

	// Consuming.
	consumers     map[*Consumer]struct{}
	subscriptions map[subscriptionKey]*subscriptionRecord

	// Discovery.
	interest     broadcast          // raised when the node may need other links
	awaitedNodes map[string]int     // how many calls wait for a link to each node
	online       map[string]bool    // the nodes that discovery could link to
	downPeers    []linking.DownPeer // the nodes that were needed and have failed
}

// A clientConfig is what a client is given by its node. The fields do not change.
type clientConfig struct {
	*lifetime
	id      string // the node's
	log     *slog.Logger
	access  *accessControl
	planner *partition.Planner
	tracer  Tracer // or nil
	notes   noteStore
	// replica is nil unless the node is a replica. The client's lock guards what it points to.
	replica *ownReplica
}

// A noteStore keeps small records across restarts. The node's home is one.
type noteStore interface {
	Notes() ([][]byte, error)
	// Note stores a note under a key or, if note is nil, deletes the key.
	Note(key string, note []byte)
}

func newClient(cfg clientConfig) (*client, error) {
	subscriptions, err := loadSubscriptions(cfg.notes)
	if err != nil {
		return nil, err
	}
	cl := &client{
		clientConfig:     cfg,
		ids:              wire.NewIDSource(),
		poisonSlots:      semaphore.NewWeighted(allSlots),
		conns:            map[string]*conn{},
		unlinkedHosted:   map[string]*hosted.Set{},
		replicaSetHosted: map[string]*hosted.Set{},
		sender:           newSender(),
		consumers:        map[*Consumer]struct{}{},
		subscriptions:    subscriptions,
		awaitedNodes:     map[string]int{},
	}
	cl.callbacks.client, cl.spanEnds.client = cl, cl
	return cl, nil
}

// locked runs f with mu held, unless the node has stopped.
func (cl *client) locked(f func() error) error {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if err := cl.Err(); err != nil {
		return err
	}
	return f()
}

// dialEnded wakes the calls that wait for a dial to succeed or fail. It takes the lock.
func (cl *client) dialEnded() {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.changed.raise()
}

// isLinked reports whether there is a link to a node. It takes the lock.
func (cl *client) isLinked(id string) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	return cl.conns[id] != nil
}

// detachAll is the first step of a shutdown. It detaches the consumers and retires the idle routes.
// The home answers the returned call after everything that it has promised to anyone.
// It takes the lock.
func (cl *client) detachAll() (barrier *call) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for c := range cl.consumers {
		c.detach()
	}
	cl.sender.sweep()
	return cl.self.ask(wire.Op{Kind: wire.Poll})
}

// failSends is the second step of a shutdown, once the links have closed. It gives every send that
// is under way or in a transaction its outcome. It takes the lock.
func (cl *client) failSends() {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.sender.fail(cl.Err())
	cl.discardUncommitted()
}

// waitForCallbacks is the last step of a shutdown. It is called with no lock held.
func (cl *client) waitForCallbacks() {
	cl.spanEnds.wait()
	cl.callbacks.wait()
}
