package home

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/topic"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Config sets up a Home.
type Config struct {
	// Disk is the durable store, or nil. The Home closes it.
	Disk store.Store
	// Outbox has the limits of each queue of the outbox. There is one for each destination.
	Outbox wire.Queue
	// Planner says where the outbox's messages for keyed destinations go.
	Planner *partition.Planner
	// Failed is called once if the store fails, and must not block. The Home does nothing from
	// then on.
	Failed func(error)
	Logger *slog.Logger
	// Now tells the time. Nil means the system's clock.
	Now func() time.Time
	// Fence is set if Disk is replicated, which means that another replica may have taken over
	// the Home at any moment. Every answer then waits for a sync, whose success proves that no
	// replica had taken over. A turn that has answers but wrote nothing calls Fence, so that
	// the next sync proves this even though it has nothing to write.
	Fence func()
}

// A Home stores a node's messages, and serves the peers that send and consume them. It is safe
// for use by many goroutines.
type Home struct {
	cfg      Config
	id       string
	greeting wire.Greeting // for the features that this version has
	opened   wire.Millis

	mu  sync.Mutex
	err error // why the Home has stopped

	// main is disk if there is one, and otherwise memory.
	memory, disk, main *storage
	syncQueue          syncQueue

	// These describe the turn that is running.
	turns       uint64
	turnLimit   int // how many bytes the turn may write to main
	now         wire.Millis
	dirty       []*buffer // to be served before the turn ends
	urgent      []*buffer // to catch up before the turn's next request
	answers     []answer
	unannounced wire.Op // the destinations that the turn has added, removed or changed

	queues        map[string]*queue
	subscriptions map[string]*subscription // by the name of its queue
	topics        topics
	subscribers   topic.Index[*subscription]
	exchanges     map[string]*exchange
	builtin       *exchange // has the bindings to topics
	bindings      int
	routing       routing
	deadRouting   routing              // for dead letters, which may be routed while routing is in use
	routings      uint64               // how many messages have been routed
	blocking      map[*buffer]struct{} // the buffers that may have blocked send streams
	peers         map[string]*Peer
	consumerIndex consumerIndex
	owners        map[string]*owner // by session
	outbox        outbox
	keyed         keyedTable
	dedupWindows  map[string]*dedupWindow // by destination
	dedupTopics   topic.Index[*dedupWindow]
	maxIDs        uint64
	moves         map[*move]struct{}
	drain         *drain // or nil

	trashAlarm, progressAlarm, sessionAlarm alarm
	nextProgressSweep                       wire.Millis
	hasOldProgress                          bool // the store has send streams of format 1

	unrouted, dropped, repeats uint64
}

// Open returns the Home that is stored in cfg.Disk, or a new Home if nothing is stored.
func Open(cfg Config) (*Home, error) {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	h := &Home{
		cfg:           cfg,
		queues:        map[string]*queue{},
		subscriptions: map[string]*subscription{},
		exchanges:     map[string]*exchange{},
		blocking:      map[*buffer]struct{}{},
		peers:         map[string]*Peer{},
		owners:        map[string]*owner{},
		keyed:         keyedTable{causes: map[string]*keyedCauses{}, partitions: map[string]wire.Partitions{}},
		dedupWindows:  map[string]*dedupWindow{},
		maxIDs:        maxIDs,
		moves:         map[*move]struct{}{},
	}
	h.memory = newStorage(store.Memory(), nil)
	if cfg.Disk != nil {
		h.disk = newStorage(cfg.Disk, &h.syncQueue)
	}
	h.main = cmp.Or(h.disk, h.memory)
	h.builtin = newExchange(wire.Exchange{Kind: wire.Topic}, h.main)
	h.outbox = newOutbox(h)
	h.trashAlarm, h.progressAlarm = h.newAlarm(h.emptyTrash), h.newAlarm(h.sweepProgress)
	h.sessionAlarm = h.newAlarm(h.expireSessions)
	h.syncQueue.open()

	err := h.load()
	if err == nil {
		err = h.main.store.Sync() // the id must be on disk before any peer is told it
	}
	go h.syncLoop()
	if err != nil {
		_ = h.Close() // its error would repeat err
		return nil, err
	}
	return h, nil
}

// ID returns the node's id, which is kept in its store.
func (h *Home) ID() string { return h.id }

// Close syncs and closes the store. Down must have been called on every Peer.
func (h *Home) Close() error {
	h.mu.Lock()
	failure := h.err
	h.err = net.ErrClosed
	for b := range h.buffers {
		b.alarm.stop()
	}
	for _, w := range h.dedupWindows {
		w.alarm.stop()
	}
	h.trashAlarm.stop()
	h.progressAlarm.stop()
	h.sessionAlarm.stop()
	h.mu.Unlock()

	h.syncQueue.close()
	err := h.memory.store.Close()
	if h.disk != nil {
		err = errors.Join(err, h.disk.store.Close())
	}
	return cmp.Or(failure, err)
}

// queuesAndSubscriptions yields every queue that consumers can attach to.
func (h *Home) queuesAndSubscriptions(yield func(*queue) bool) {
	for _, q := range h.queues {
		if !yield(q) {
			return
		}
	}
	for _, s := range h.subscriptions {
		if !yield(s.queue) {
			return
		}
	}
}

// buffers yields the buffer of every queue, subscription and outbox queue.
func (h *Home) buffers(yield func(*buffer) bool) {
	for q := range h.queuesAndSubscriptions {
		if !yield(q.buffer) {
			return
		}
	}
	for _, q := range h.outbox.queues {
		if !yield(q.buffer) {
			return
		}
	}
}
