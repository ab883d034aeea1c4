package home

import (
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/partition"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A testDisk outlasts its homes, and counts their writes and the keys that they scan.
type testDisk struct {
	store.Store
	writes, scanned atomic.Int64
	room            atomic.Pointer[store.Room] // nil for unlimited room
}

func newDisk() *testDisk { return &testDisk{Store: store.Memory()} }

func (d *testDisk) Apply(b *store.Batch) error {
	d.writes.Add(1)
	return d.Store.Apply(b)
}

// scanCounter counts the keys that scans yield.
type scanCounter struct {
	store.Reader
	keys *atomic.Int64
}

func (r scanCounter) Scan(from, to []byte, yield func(key, value []byte) bool) error {
	return r.Reader.Scan(from, to, func(key, value []byte) bool {
		r.keys.Add(1)
		return yield(key, value)
	})
}

func (d *testDisk) NewReader() (store.Reader, error) {
	r, err := d.Store.NewReader()
	return scanCounter{r, &d.scanned}, err
}

func (d *testDisk) Room() store.Room {
	if room := d.room.Load(); room != nil {
		return *room
	}
	return d.Store.Room()
}

func (*testDisk) Close() error { return nil }

// openHome returns a Home that has some queues. It must run in a bubble.
func openHome(t *testing.T, d *testDisk, queues ...wire.Queue) *Home {
	h, err := Open(Config{Disk: d, Planner: partition.NewPlanner(func() partition.Linking { return partition.Linking{} }), Logger: slog.New(slog.DiscardHandler), Failed: func(err error) { assert.NoError(t, err) }})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, h.Close()) })
	require.NoError(t, h.turn(func() { assert.NoError(t, h.declare(&wire.Resources{Queues: queues})) }))
	return h
}

// A testPeer sends operations to a Home, one turn at a time, and keeps the answers.
type testPeer struct {
	*Peer
	t *testing.T

	mu        sync.Mutex
	received  []wire.Op
	congested bool
	ended     error
}

func connect(t *testing.T, h *Home, greeting wire.Greeting) *testPeer {
	p := &testPeer{t: t}
	p.Peer = h.Up(PeerConfig{Greeting: greeting, Link: p, Self: greeting.Node == h.ID(), Trusted: greeting.Node == h.ID(), Guard: func(wire.Action, string) error { return nil }})
	p.receive()
	return p
}

func (p *testPeer) Send(op wire.Op) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.received = append(p.received, op)
}

func (p *testPeer) Congested() bool { return p.congested }
func (p *testPeer) End(cause error) { p.ended = cause }

func (*testPeer) Identity() (user, address string) { return "", "" }

// send hands the Home some operations as one read, and returns the answers.
func (p *testPeer) send(ops ...wire.Op) []wire.Op {
	p.Receive(ops)
	return p.receive()
}

// receive waits until the Home is idle, and returns the answers since the last call.
func (p *testPeer) receive() (ops []wire.Op) {
	synctest.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	ops, p.received = p.received, nil
	return ops
}

// only returns the one operation of a kind.
func only(t *testing.T, kind wire.Kind, ops []wire.Op) wire.Op {
	t.Helper()
	ops = slices.DeleteFunc(slices.Clone(ops), func(op wire.Op) bool { return op.Kind != kind })
	require.Len(t, ops, 1)
	return ops[0]
}

const orders = "queue:orders"

func envelope(t testing.TB, text string, change ...func(*codec.Message)) []byte {
	m := codec.Text(text)
	m.Destination, m.Persistent = orders, true
	for _, c := range change {
		c(m)
	}
	data, err := codec.Marshal(m)
	require.NoError(t, err)
	return data
}

func sendOp(t *testing.T, stream string, seq uint64, texts ...string) wire.Op {
	op := wire.Op{Kind: wire.Send, Stream: stream, Seq: seq}
	for _, text := range texts {
		op.Payloads = append(op.Payloads, envelope(t, text))
	}
	return op
}

func attachOp(consumer uint64, credit int) wire.Op {
	return wire.Op{Kind: wire.Attach, Consumer: consumer, Destination: orders, Credit: credit}
}

// texts returns the text bodies of all the payloads in ops.
func texts(t *testing.T, ops ...wire.Op) (all []string) {
	for _, op := range ops {
		for _, payload := range op.Payloads {
			m, err := codec.Unmarshal(payload)
			require.NoError(t, err)
			text, err := m.Text()
			require.NoError(t, err)
			all = append(all, text)
		}
	}
	return all
}

func (p *testPeer) browse() []string {
	return texts(p.t, p.send(wire.Op{Kind: wire.Browse, ID: 1, Destination: orders})...)
}

func statsOf(h *Home, name string) wire.QueueStats {
	for _, q := range h.Stats().Queues {
		if q.Name == name {
			return q
		}
	}
	return wire.QueueStats{}
}
