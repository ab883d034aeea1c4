package home

import (
	"cmp"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/link"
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
	// Guard judges what another node asks. It is called with no lock held.
	Guard func(l *link.Link, action wire.Action, destination string) error
	// Intercept, if set, may change or refuse each message before it is routed.
	// It is called with no lock held.
	Intercept func(l *link.Link, destination string, m *codec.Message) error
	// Failed is called once if the store fails, and must not wait. The Home
	// does nothing from then on.
	Failed func(error)
	Logger *slog.Logger
}

// A Home is safe for use by many goroutines.
type Home struct {
	cfg Config
	id  string

	mu  sync.Mutex
	err error       // why the Home has stopped
	now wire.Millis // when this turn began

	// main is disk if there is one, and otherwise memory.
	memory, disk, main *shelf
	gate               gate
	collected          int      // bytes of new messages in the batches
	answers            []answer // of this turn
	stirred            []*queue // may have something to deliver
	changed            []*queue // have a state to be written
	news               wire.Op  // destinations that this turn added and removed

	lastQueue   uint64
	queues      map[string]*queue
	topics      topics
	subscribers topic.Index[*queue]
	exchanges   map[string]*exchange
	builtin     *exchange // has the bindings to topics
	bindings    int
	routing     routing
	peers       map[string]*Peer
	outbox      outbox
	sweeper     *time.Timer

	unrouted, dropped, repeats uint64
}

// Open returns the Home that cfg.Disk holds, or a new one.
func Open(cfg Config) (*Home, error) {
	h := &Home{
		cfg:       cfg,
		queues:    map[string]*queue{},
		exchanges: map[string]*exchange{},
		peers:     map[string]*Peer{},
		outbox:    outbox{queues: map[*queue]struct{}{}, streams: map[string]*queue{}},
	}
	h.memory = &shelf{home: h, store: store.Memory()}
	if cfg.Disk != nil {
		h.disk = &shelf{home: h, store: cfg.Disk}
	}
	h.main = cmp.Or(h.disk, h.memory)
	h.builtin = newExchange(wire.Exchange{Kind: wire.Topic}, h.main)
	h.gate.open()
	err := h.turn(h.load)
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
	for _, q := range h.queues {
		q.alarm.stop()
	}
	if h.sweeper != nil {
		h.sweeper.Stop()
	}
	h.mu.Unlock()

	h.gate.close()
	err := h.memory.store.Close()
	if h.disk != nil {
		err = errors.Join(err, h.disk.store.Close())
	}
	return cmp.Or(failure, err)
}

// turn runs work, and then everything that follows from it.
func (h *Home) turn(work func()) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.err != nil {
		return h.err
	}
	h.now = wire.At(time.Now())
	work()
	for i := 0; i < len(h.stirred); i++ { //nolint:intrange // serving one queue may stir another
		q := h.stirred[i]
		if q.stirred = false; !q.deleted {
			q.serve()
		}
	}
	h.stirred = empty(h.stirred)
	h.announce()
	h.apply()
	if h.err == nil {
		h.gate.pass(h.answers)
		h.outbox.report()
	}
	h.answers = empty(h.answers)
	return h.err
}

// apply writes what has been collected. It must not be called in the middle of
// something that has to be atomic, and every read of a shelf calls it.
func (h *Home) apply() {
	for _, q := range h.changed {
		if q.changed = false; !q.deleted {
			q.shelf.batch.Set(q.key(stateKeys), q.encode())
		}
	}
	h.changed, h.collected = empty(h.changed), 0
	if h.err != nil {
		return
	}
	h.check(h.memory.store.Apply(&h.memory.batch))
	if h.disk != nil && !h.disk.batch.Empty() {
		h.check(h.disk.store.Apply(&h.disk.batch))
		h.gate.wrote()
	}
}

// check stops the Home if err is not nil: memory and store may now disagree,
// and only a restart from the store is sure to lose nothing that was confirmed.
func (h *Home) check(err error) {
	if err != nil && h.err == nil {
		h.err = err
		h.cfg.Failed(err)
	}
}

// empty returns s with no elements, ready to be filled again.
func empty[T any](s []T) []T {
	clear(s)
	return s[:0]
}
