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
	// Outbox bounds what waits to be forwarded to each destination.
	Outbox wire.Queue
	// Planner says where the outbox's messages for keyed destinations go.
	Planner *partition.Planner
	// Failed is called once if the store fails, and must not wait. The Home
	// does nothing from then on.
	Failed func(error)
	Logger *slog.Logger
	// Now tells the time. Nil means the system's clock.
	Now func() time.Time
	// Fence is set if Disk is replicated, so that another machine may have taken the Home
	// over at any moment. Every answer then waits for a sync, which shows that none had.
	// A turn with answers and no write calls Fence, so that the next sync shows it anyway.
	Fence func()
}

// A Home is safe for use by many goroutines.
type Home struct {
	cfg      Config
	id       string
	greeting wire.Greeting // for the features that this version has
	opened   wire.Millis

	mu  sync.Mutex
	err error // why the Home has stopped

	// main is disk if there is one, and otherwise memory.
	memory, disk, main *storage
	gate               gate

	// These describe the turn that is running.
	turns     uint64
	turnLimit int // bytes that it may collect
	now       wire.Millis
	dirty     []*buffer // to be served before it ends
	pressed   []*buffer // to catch up before its next request
	answers   []answer
	news      wire.Op // the destinations that it has added and removed

	queues        map[string]*queue
	subscriptions map[string]*subscription // by the name of its queue
	topics        topics
	subscribers   topic.Index[*subscription]
	exchanges     map[string]*exchange
	builtin       *exchange // has the bindings to topics
	bindings      int
	routing       routing
	deadRouting   routing              // of dead letters, which may come while routing's result is in use
	routings      uint64               // so far
	crowded       map[*buffer]struct{} // those that streams may be waiting for
	peers         map[string]*Peer
	roster        roster
	owners        map[string]*owner // by session
	outbox        outbox
	keyed         keyedTable
	dedupWindows  map[string]*dedupWindow // by destination
	dedupTopics   topic.Index[*dedupWindow]
	maxIDs        uint64
	moves         map[*move]struct{}
	drain         *drain // or nil

	trashAlarm, streamAlarm, sessionAlarm alarm
	nextStreamSweep                       wire.Millis
	hasOldStreams                         bool // the store has some in format 1

	unrouted, dropped, repeats uint64
}

// Open returns the Home that cfg.Disk holds, or a new one.
func Open(cfg Config) (*Home, error) {
	if cfg.Now == nil {
		cfg.Now = time.Now
	}
	h := &Home{
		cfg:           cfg,
		queues:        map[string]*queue{},
		subscriptions: map[string]*subscription{},
		exchanges:     map[string]*exchange{},
		crowded:       map[*buffer]struct{}{},
		peers:         map[string]*Peer{},
		owners:        map[string]*owner{},
		keyed:         keyedTable{causes: map[string]*keyedCauses{}, partitions: map[string]wire.Partitions{}},
		dedupWindows:  map[string]*dedupWindow{},
		maxIDs:        maxIDs,
		moves:         map[*move]struct{}{},
	}
	h.memory = newStorage(store.Memory(), nil)
	if cfg.Disk != nil {
		h.disk = newStorage(cfg.Disk, &h.gate)
	}
	h.main = cmp.Or(h.disk, h.memory)
	h.builtin = newExchange(wire.Exchange{Kind: wire.Topic}, h.main)
	h.outbox = newOutbox(h)
	h.trashAlarm, h.streamAlarm = h.newAlarm(h.emptyTrash), h.newAlarm(h.sweepStreams)
	h.sessionAlarm = h.newAlarm(h.reviewSessions)
	h.gate.open()

	err := h.load()
	if err == nil {
		err = h.main.store.Sync() // the id, before anyone learns it
	}
	go h.syncLoop()
	if err != nil {
		_ = h.Close() // it would repeat err
		return nil, err
	}
	return h, nil
}

// ID returns the node's id, which is kept in its store.
func (h *Home) ID() string { return h.id }

// Close syncs and closes the store. Every Peer must be down.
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
	h.streamAlarm.stop()
	h.sessionAlarm.stop()
	h.mu.Unlock()

	h.gate.close()
	err := h.memory.store.Close()
	if h.disk != nil {
		err = errors.Join(err, h.disk.store.Close())
	}
	return cmp.Or(failure, err)
}

// consumables yields every queue and subscription.
func (h *Home) consumables(yield func(*queue) bool) {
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
	for q := range h.consumables {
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
