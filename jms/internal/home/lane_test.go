package home

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// posted returns a Home whose outbox has some texts for orders.
func posted(t *testing.T, texts ...string) *Home {
	h := openHome(t, newDisk())
	post := sendOp(t, "post", 1, texts...)
	post.Post = true
	connect(t, h, wire.Greeting{Node: h.ID()}).send(post)
	return h
}

// host links a peer that is a home of orders. It returns the peer and what the peer is sent.
func host(t *testing.T, h *Home, node string) (*testPeer, []wire.Op) {
	p := connect(t, h, wire.Greeting{Node: node, Durable: true})
	return p, p.send(wire.Op{Kind: wire.Homes, Add: []string{orders}})
}

func TestLaneSendsTheSameNumbersAgainAndOnlyToItsHome(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := posted(t, "a", "b")
		p, received := host(t, h, "first")
		sent := only(t, wire.Send, received)
		p.Down()
		_, received = host(t, h, "second")
		assert.Empty(t, received)

		p = &testPeer{t: t}
		p.Peer = h.Up(PeerConfig{Greeting: wire.Greeting{Node: "first", Durable: true}, Link: p})
		assert.Equal(t, sent, only(t, wire.Send, p.receive()), "although it has not said that it is still a home")
		assert.Equal(t, []wire.Op{{Kind: wire.Forget, Stream: sent.Stream}}, p.send(wire.Op{Kind: wire.Confirm, Stream: sent.Stream, Seq: 2}))
		<-h.OutboxEmptied()
	})
}

func TestLaneActsOnEachKindOfRefusal(t *testing.T) {
	for code, c := range map[wire.Code]struct {
		resume func(p *testPeer, stream string) []wire.Op // nil if it goes on at once
		again  []string
	}{
		wire.Full: {func(p *testPeer, stream string) []wire.Op {
			time.Sleep(time.Hour)
			assert.Empty(p.t, p.receive())
			return p.send(wire.Op{Kind: wire.Room, Stream: stream})
		}, []string{"b", "c"}},
		wire.DiskFull: {func(p *testPeer, _ string) []wire.Op {
			time.Sleep(diskRetry.Duration())
			return p.receive()
		}, []string{"b", "c"}},
		wire.Denied: {nil, []string{"c"}},
	} {
		t.Run(string(code), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				h := posted(t, "a", "b", "c")
				p, received := host(t, h, "home")
				first := only(t, wire.Send, received)
				received = p.send(wire.Op{Kind: wire.Refuse, Stream: first.Stream, Seq: 2, Error: code.Errorf("no")})
				if c.resume != nil {
					assert.Empty(t, texts(t, received...))
					received = c.resume(p, first.Stream)
				}
				second := only(t, wire.Send, received)
				assert.Equal(t, c.again, texts(t, second))
				assert.NotEqual(t, first.Stream, second.Stream)
				assert.EqualValues(t, 2-len(c.again), statsOf(h, wire.DeadLetters).Messages)
			})
		})
	}
}

func TestLaneIgnoresOtherHomesAndSurvivesNonsense(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := posted(t, "a")
		p, received := host(t, h, "home")
		stream := only(t, wire.Send, received).Stream
		connect(t, h, wire.Greeting{Node: "stranger"}).send(wire.Op{Kind: wire.Confirm, Stream: stream, Seq: 1})
		assert.Empty(t, p.send(wire.Op{Kind: wire.Room, Stream: stream}, wire.Op{Kind: wire.Confirm, Stream: stream}))
		assert.EqualValues(t, 1, statsOf(h, wire.LanePrefix+"home/"+orders).Messages)

		p.send(wire.Op{Kind: wire.Refuse, Stream: stream, Seq: 1 << 63})
		<-h.OutboxEmptied()
		assert.Zero(t, statsOf(h, wire.DeadLetters), "it has all before that number")
	})
}

func TestForwardingDoesNotPassOverWhatIsBoundToAnotherHomeEachTime(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := posted(t, make([]string, 100)...)
		host(t, h, "silent")
		working, _ := host(t, h, "working")
		scanned, self := &h.disk.store.(*testDisk).scanned, h.peers[h.ID()]
		before := scanned.Load()
		post := sendOp(t, "again", 1, "a")
		post.Post = true
		self.Receive([]wire.Op{post})
		assert.Equal(t, []string{"a"}, texts(t, working.receive()...))
		assert.Zero(t, scanned.Load()-before)
	})
}
