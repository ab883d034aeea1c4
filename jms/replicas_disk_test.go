package jms

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/replica"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/storetest"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A hangingStore applies nothing while it is hung, until the test ends.
type hangingStore struct {
	store.Store
	hung  *atomic.Bool
	ended <-chan struct{}
}

func (h hangingStore) Apply(b *store.Batch) error {
	if h.hung.Load() {
		<-h.ended
	}
	return h.Store.Apply(b)
}

// startHangable starts a replica whose copy can be made to hang.
func (s *trio) startHangable(name string) (hung *atomic.Bool) {
	hung, fs := new(atomic.Bool), storetest.NewCrashFS()
	s.disks[name] = fs
	s.startOn(name, machine{Machine: replica.Machine{OpenStore: func(dir string) (store.Store, error) {
		opened, err := store.Open(dir, store.Options{FS: fs, Unlogged: true})
		return hangingStore{opened, hung, s.t.Context().Done()}, err
	}}})
	return hung
}

func TestALeaderWhoseCopyHangsHandsOver(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		hung := s.startHangable("a")
		s.start("b", "c")
		s.awaitVoters("a", "b", "c")
		require.Equal(t, "a", s.leader())
		hung.Store(true)
		send(t, s.running["b"], orders, "one")
		s.until("another leader", func() bool { return s.leader() != "a" })
		assert.Equal(t, []string{"one"}, browse(t, s.running["a"], orders))
	})
}

func TestAReplicaWhoseCopyHangsDoesNotKeepTheLeadThatItIsHanded(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		hung := s.startHangable("b")
		s.start("a", "c")
		s.awaitVoters("a", "b", "c")
		send(t, s.running["a"], orders, "one")
		hung.Store(true)
		s.stop("c", "a") // a hands over to b
		s.start("a", "c")
		send(t, s.running["a"], orders, "two")
	})
}

func TestTheLogOfAFollowerWhoseCopyHangsStopsGrowing(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		hung := s.startHangable("b")
		s.start("a", "c")
		s.awaitVoters("a", "b", "c")
		hung.Store(true)
		for range 200 {
			send(t, s.running["a"], orders, strings.Repeat(".", 30<<10))
			time.Sleep(replica.Tick)
		}
		assert.Less(t, s.running["b"].Stats().ReplicaSet.LogBytes, int64(2<<20), "32 segments are 1 MiB, and 6 MiB were sent")
	})
}

func TestALeaderWhoseClockIsAheadRepeatsNothing(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newTrio(t, withOrders())
		s.start("a")
		for _, name := range []string{"b", "c"} {
			s.startOn(name, machine{adjust: func(h *home.Config) { h.Now = func() time.Time { return time.Now().Add(31 * 24 * time.Hour) } }})
		}
		s.awaitVoters("a", "b", "c")
		require.Equal(t, "a", s.leader())
		require.NoError(t, s.running["a"].DeclareQueue("orders", QueueConfig{}))
		m := codec.Text("once")
		m.ID, m.Destination = "id", string(orders)
		payload, err := codec.Marshal(m)
		require.NoError(t, err)
		for range 2 { // as a sender does that missed the confirmation
			speak(t, s.listed[s.leader()],
				wire.Op{Kind: wire.Hello, Greeting: &wire.Greeting{Version: wire.Version, Node: "sender", Epoch: "e", Features: wire.Features(), To: wire.HomePart}},
				wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{payload}})
			s.failOver()
		}
		assert.Equal(t, []string{"once"}, browse(t, s.running["a"], orders))
	})
}
