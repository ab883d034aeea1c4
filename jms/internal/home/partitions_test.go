package home

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestFullHomeDoesNotRewindTheOtherLanes(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := newDisk()
		h := openHome(t, d)
		k := wire.Keyed{Destination: orders, Groups: true, Partitions: wire.Partitions{Homes: []string{"a", "b"}, Since: 1}}
		atB := "g"
		for k.HomeOf(wire.Key{Group: atB}) != "b" {
			atB += "g"
		}
		a, b := connect(t, h, wire.Greeting{Node: "a", Durable: true}), connect(t, h, wire.Greeting{Node: "b", Durable: true})
		for _, p := range []*testPeer{a, b} {
			p.send(wire.Op{Kind: wire.Homes, Add: []string{orders}, Keyed: []wire.Keyed{k}})
		}
		post := wire.Op{Kind: wire.Send, Stream: "p", Seq: 1, Post: true}
		for range 10_000 {
			post.Payloads = append(post.Payloads, inGroup(t, atB))
		}
		connect(t, h, wire.Greeting{Node: h.ID()}).send(wire.Op{Kind: wire.Homes}, post)
		sent := only(t, wire.Send, b.receive())
		d.scanned.Store(0)
		for range 20 { // b takes one message each time
			b.send(wire.Op{Kind: wire.Refuse, Stream: sent.Stream, Seq: 2, Error: &wire.Error{Code: wire.Full}})
			sent = only(t, wire.Send, b.send(wire.Op{Kind: wire.Room, Stream: sent.Stream}))
		}
		assert.Less(t, d.scanned.Load(), int64(10_000), "records scanned to forward 20")
	})
}

func TestStaleProposalDoesNotReplaceAListInUse(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		poster := openHome(t, newDisk())
		a := connect(t, poster, wire.Greeting{Node: "a", Durable: true})
		a.send(wire.Op{Kind: wire.Homes, Add: []string{orders}, Keyed: []wire.Keyed{{Destination: orders, Groups: true}}})
		connect(t, poster, wire.Greeting{Node: poster.ID()}).send(wire.Op{Kind: wire.Homes}, wire.Op{Kind: wire.Send, Stream: "p", Seq: 1, Post: true, Payloads: [][]byte{inGroup(t, "g")}})
		a.Down() // before it has read anything

		time.Sleep(24 * time.Hour)
		inUse := wire.Partitions{Homes: []string{"a", "b"}, Since: wire.At(time.Now().Add(-23 * time.Hour))}
		a = &testPeer{t: t}
		a.Peer = poster.Up(PeerConfig{Greeting: wire.Greeting{Node: "a", Durable: true}, Link: a})
		for _, op := range a.send(wire.Op{Kind: wire.Homes, Add: []string{orders}, Keyed: []wire.Keyed{{Destination: orders, Groups: true, Partitions: inUse}}}) {
			if op.Kind == wire.Partition {
				assert.False(t, op.Partitions.Outranks(&inUse), "%v replaces a list that has been in use for 23 hours", op.Partitions)
			}
		}
	})
}
