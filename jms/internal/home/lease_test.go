package home

import (
	"fmt"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func settleOp(kind wire.Kind, tag uint64) wire.Op {
	return wire.Op{Kind: kind, ID: 1, Consumer: 1, Tags: []uint64{tag}}
}

func TestMessageOnItsWayIsNotTakenBackNeedlessly(t *testing.T) {
	for name, c := range map[string]struct {
		features []wire.Feature
		rival    bool
	}{
		"from a peer that releases by itself": {features: wire.Features(), rival: true},
		"from the only consumer":              {},
	} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				h := openHome(t, newDisk(), wire.Queue{Name: "orders", AckTimeout: 2000})
				slow := connect(t, h, wire.Greeting{Node: "slow", Features: c.features})
				slow.send(sendOp(t, "s", 1, "a"), attachOp(1, 1))
				if c.rival {
					connect(t, h, wire.Greeting{Node: "rival"}).send(attachOp(1, 1))
				}
				time.Sleep(time.Minute)
				assert.Nil(t, only(t, wire.Reply, slow.send(settleOp(wire.Ack, 1))).Error)
			})
		})
	}
}

func TestSlowPeersThatDoNotReleaseGetLongerEachTime(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders", AckTimeout: 2000})
		a, b := connect(t, h, wire.Greeting{Node: "a"}), connect(t, h, wire.Greeting{Node: "b"})
		a.send(sendOp(t, "s", 1, "a"), attachOp(1, 10))
		b.send(attachOp(1, 10))
		for i, seconds := range []int{2, 2, 4, 4, 8} {
			next := []*testPeer{b, a}[i%2]
			time.Sleep(time.Duration(seconds)*time.Second - time.Millisecond)
			require.Empty(t, next.receive())
			time.Sleep(time.Millisecond)
			attempt := only(t, wire.Deliver, next.receive()).Attempts[0]
			assert.Equal(t, 1, attempt.Count, "it has never been started")
		}
	})
}

func TestMessageThatLostConsumersHeldIsFlaggedUntilADeliveryEnds(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders"})
		connect(t, h, wire.Greeting{Node: "sender"}).send(sendOp(t, "s", 1, "a"))
		for _, life := range []struct {
			want wire.Attempt
			then wire.Kind // before the link is lost
		}{
			{wire.Attempt{Count: 1}, wire.Poll},
			{wire.Attempt{Count: 1, Redelivered: true, Suspect: true}, wire.Start},
			{wire.Attempt{Count: 2, Redelivered: true, Suspect: true}, wire.Start},
			{wire.Attempt{Count: 3, Redelivered: true, Suspect: true, Alone: true}, wire.Return},
			{wire.Attempt{Count: 3, Redelivered: true, Suspect: true, Alone: true}, wire.Recover},
			{wire.Attempt{Count: 4, Redelivered: true}, wire.Ack},
		} {
			p := connect(t, h, wire.Greeting{Node: "worker"})
			life.want.Tag = 1
			assert.Equal(t, life.want, only(t, wire.Deliver, p.send(attachOp(1, 1))).Attempts[0])
			p.send(settleOp(life.then, 1))
			p.Down()
		}
	})
}

func TestOldestCountsAMessageThatWaitsForARetryAndNotOneThatIsDelayed(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders", RetryDelay: 10_000})
		p, began := connect(t, h, wire.Greeting{Node: "a"}), time.Now()
		later := wire.Op{Kind: wire.Send, Stream: "later", Seq: 1}
		later.Payloads = append(later.Payloads, envelope(t, "later", func(m *codec.Message) { m.DeliveryTime = began.Add(5 * time.Second) }))
		p.send(later)
		assert.Zero(t, statsOf(h, "orders").Oldest)

		time.Sleep(time.Second)
		p.send(sendOp(t, "s", 1, "failing"), attachOp(1, 1))
		p.send(settleOp(wire.Reject, 1))
		for _, wait := range []time.Duration{time.Second, 5 * time.Second, time.Minute} { // at last it is behind the other
			time.Sleep(wait)
			assert.Equal(t, wire.At(began.Add(time.Second)), statsOf(h, "orders").Oldest)
		}
	})
}

func TestConsumerOnACongestedLinkWaitsAndItsPollWithIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := connect(t, openHome(t, newDisk(), wire.Queue{Name: "orders"}), wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a"))
		p.congested = true
		assert.Empty(t, p.send(attachOp(1, 2), wire.Op{Kind: wire.Poll, ID: 7, Consumer: 1}))
		p.congested = false
		p.CongestionCleared()
		received := p.receive()
		assert.Equal(t, []string{"a"}, texts(t, received[0]))
		assert.Equal(t, wire.Op{Kind: wire.Reply, ID: 7}, received[1])
	})
}

func TestRedeliveryThatIsAcknowledgedWithNoStartIsCounted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk(), wire.Queue{Name: "orders"})
		p := connect(t, h, wire.Greeting{Node: "a"})
		p.send(sendOp(t, "s", 1, "a"), attachOp(1, 2))
		p.send(settleOp(wire.Recover, 1))
		p.send(settleOp(wire.Ack, 2))
		assert.Equal(t, wire.Counts{Enqueued: 1, Redelivered: 1, Acknowledged: 1}, statsOf(h, "orders").Counts)
	})
}

func TestConsumersWithCreditAreServedRoundRobin(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		p := connect(t, openHome(t, newDisk(), wire.Queue{Name: "orders"}), wire.Greeting{Node: "a"})
		p.send(attachOp(1, 5), attachOp(2, 0), attachOp(3, 1), attachOp(4, 5))
		got := map[uint64][]string{}
		for _, op := range p.send(sendOp(t, "s", 1, "a", "b", "c", "d", "e")) {
			if op.Kind == wire.Deliver {
				got[op.Consumer] = texts(t, op)
			}
		}
		assert.Equal(t, map[uint64][]string{1: {"a", "d"}, 3: {"b"}, 4: {"c", "e"}}, got)
	})
}

type silentLink struct{}

func (silentLink) Send(wire.Op)    {}
func (silentLink) Congested() bool { return false }
func (silentLink) End(error)       {}

func (silentLink) Identity() (user, address string) { return "", "" }

// BenchmarkDeliver measures a message's way through a queue whose other consumers
// are busy. It should not depend on their number.
func BenchmarkDeliver(b *testing.B) {
	for _, busy := range []uint64{10, 10_000} {
		b.Run(fmt.Sprint(busy, " busy"), func(b *testing.B) {
			h, err := Open(Config{Logger: slog.New(slog.DiscardHandler)})
			require.NoError(b, err)
			defer h.Close()
			p := h.Up(PeerConfig{Link: silentLink{}, Self: true, Trusted: true})
			p.Receive([]wire.Op{{Kind: wire.Declare, Resources: &wire.Resources{Queues: []wire.Queue{{Name: "orders"}}}}})
			for i := range 1 + busy {
				p.Receive([]wire.Op{attachOp(1+i, 0)})
			}
			payloads := [][]byte{envelope(b, "a")}
			for seq := uint64(1); b.Loop(); seq++ {
				p.Receive([]wire.Op{{Kind: wire.Send, Stream: "s", Seq: seq, Payloads: payloads}, {Kind: wire.Credit, Consumer: 1, Credit: 1}})
				p.Receive([]wire.Op{{Kind: wire.Ack, Consumer: 1, Tags: []uint64{seq}}})
			}
			require.Zero(b, statsOf(h, "orders").Messages)
		})
	}
}
