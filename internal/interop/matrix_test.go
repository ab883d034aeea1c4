package interop

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// An end is one side of a link, as a conversation sees it.
type end struct {
	peer
	kind, id string
	lib      library // zero for Skein
}

// A conversation is an exchange of messages between two socket types. The end named first begins it.
type conversation func(t *testing.T, s script, first, second end)

func (c conversation) reversed() conversation {
	return func(t *testing.T, s script, first, second end) { c(t, s, second, first) }
}

// conversations has every legal pair of types.
var conversations = []struct {
	first, second string
	run           conversation
}{
	{"PUSH", "PULL", oneWay},
	{"PAIR", "PAIR", roundTrips},
	{"REQ", "REP", roundTrips},
	{"REQ", "ROUTER", roundTrips},
	{"DEALER", "REP", roundTrips},
	{"DEALER", "DEALER", roundTrips},
	{"DEALER", "ROUTER", roundTrips},
	{"ROUTER", "ROUTER", roundTrips},
	{"PUB", "SUB", publish},
	{"PUB", "XSUB", publish},
	{"XPUB", "SUB", publish},
	{"XPUB", "XSUB", publishBothWays},
}

func TestEveryLegalPairExchangesMessages(t *testing.T) {
	var pairings []pairing
	run := map[pairing]conversation{}
	for _, c := range conversations {
		// When both sockets have the same type, Skein sends first. Only Skein's socket tells
		// when the handshake is over, and a ROUTER drops what is sent before then.
		p := pairing{c.first, c.second}
		pairings, run[p] = append(pairings, p), c.run
		if c.first != c.second {
			p = pairing{c.second, c.first}
			pairings = append(pairings, p)
			run[p] = c.run.reversed()
		}
	}
	eachLink(t, pairings, func(t *testing.T, p pairing, l link) {
		run[p](t, l.script, end{peer: l.skein, kind: p.skein, id: skeinID}, end{l.other, p.other, peerID, l.lib})
	})
}

// wrap returns body with the routing frames that e's application sends and receives when its
// peer is other.
func (e end) wrap(other end, body [][]byte) [][]byte {
	var envelope [][]byte
	if e.kind == "ROUTER" {
		envelope = text(other.id)
	}
	if (e.kind == "ROUTER" || e.kind == "DEALER") && (other.kind == "REQ" || other.kind == "REP") {
		envelope = append(envelope, nil)
	}
	return append(envelope, body...)
}

// misread splits a request as the library's socket does. A faulty REP takes some frames of the
// body for routing frames: it echoes those before its reply, and delivers only the rest.
func (lib library) misread(kind string, request [][]byte) (echoed, delivered [][]byte) {
	delivered = request
	if kind != "REP" || !lib.splitsAtLastEmpty {
		return nil, delivered
	}
	for i, frame := range request {
		if len(frame) > 0 {
			continue
		}
		echoed = request[:i+1]
		if rest := request[i+1:]; len(rest) > 0 {
			delivered = rest
		}
	}
	return echoed, delivered
}

func oneWay(t *testing.T, s script, from, to end) {
	for _, m := range s.there {
		from.send(m...)
		requireFrames(t, m, to.recv())
	}
}

func roundTrips(t *testing.T, s script, client, server end) {
	for i, request := range s.there {
		echoed, delivered := server.lib.misread(server.kind, request)
		client.send(client.wrap(server, request)...)
		requireFrames(t, server.wrap(client, delivered), server.recv())
		server.send(server.wrap(client, s.back[i])...)
		requireFrames(t, client.wrap(server, slices.Concat(echoed, s.back[i])), client.recv())
	}
}

func publish(t *testing.T, s script, pub, sub end) {
	subscribe(t, pub, sub, "news.")
	pub.send(text("weather", "unwanted")...)
	pub.send(text("news.today", "wanted")...)
	requireFrames(t, text("news.today", "wanted"), sub.recv())

	subscribe(t, pub, sub, "")
	oneWay(t, s, pub, sub)
}

func publishBothWays(t *testing.T, s script, xpub, xsub end) {
	publish(t, s, xpub, xsub)
	if !xsub.lib.onlySubscribes {
		oneWay(t, s, xsub, xpub)
	}
}

// subscribe returns once the subscription has taken effect at the publisher.
func subscribe(t *testing.T, pub, sub end, prefix string) {
	wire := text("\x01" + prefix)
	if sub.kind == "XSUB" {
		sub.send(wire...)
	} else {
		sub.subscribe(prefix)
	}
	skein, isSkein := pub.peer.(*skeinPeer)
	switch {
	case pub.kind == "XPUB" && !pub.lib.hidesSubscriptions:
		requireFrames(t, wire, pub.recv())
	case isSkein:
		require.NoError(t, skein.s.(publisher).WaitSubscriber(skein.ctx, prefix+"probe"))
	default:
		probe(t, pub, sub.peer.(*skeinPeer), prefix)
	}
}

// probe publishes until something arrives, which is the only way to find out that
// another library's PUB has a subscription. It leaves no probe unread.
func probe(t *testing.T, pub peer, sub *skeinPeer, prefix string) {
	for {
		pub.send(text(prefix + "probe")...)
		ctx, cancel := context.WithTimeout(sub.ctx, 2*time.Millisecond)
		_, err := sub.s.(receiver).Recv(ctx)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || sub.ctx.Err() != nil {
			require.NoError(t, err)
			break
		}
	}
	pub.send(text(prefix + "last")...)
	for m := sub.recv(); string(m[0]) != prefix+"last"; m = sub.recv() {
		requireFrames(t, text(prefix+"probe"), m)
	}
}
