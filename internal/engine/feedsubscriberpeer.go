package engine

import (
	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// refillSize bounds what a cursor adds to a queue at once, and so how long a snapshot
// holds the lock.
const refillSize = 32 << 10

// A feedSubscriberPeer is a peer of a FeedPublisher that has sent the feed's hello.
type feedSubscriberPeer struct {
	*subscriberPeer
	cursor  *lastvalue.Cursor
	window  lastvalue.Window
	charged int // the cursor's size, when the budget was last told
}

// full reports whether there is no room for a live update.
func (p *feedSubscriberPeer) full() bool { return p.out.congested || p.window.Full() }

// takesLive reports whether the caller is to queue an update for p now. If p is behind, the
// cursor notes the topic instead.
func (p *feedSubscriberPeer) takesLive(entry *lastvalue.Entry) bool {
	switch {
	case !p.full() && p.cursor.Deferred() == 0:
		p.window.SendLive()
		return true
	case p.cursor.Defer(entry):
		p.out.count.Accepted++
		p.out.count.Dropped.Replaced++
	default:
		p.chargeCursor()
	}
	return false
}

// chargeCursor charges the cursor's size to the budget. A subscriber that is disconnected for
// its cursor loses no last value: it connects again, and gets a snapshot.
func (p *feedSubscriberPeer) chargeCursor() {
	delta := p.cursor.Size() - p.charged
	p.charged += delta
	if err := p.s.budget.adjust(p.peer, delta); err != nil {
		p.fail(err)
	}
}

func (p *feedSubscriberPeer) receive(b *block) {
	b.filter(func(wire []byte) bool {
		_, frame, _ := zmtp.NextFrame(wire)
		count, isReceipt := lastvalue.ParseReceipt(frame)
		if isReceipt {
			p.window.Receive(count)
			p.s.room.wakeAll()
			p.refill() // before those callers can fill the window again
		}
		return !isReceipt
	})
	p.readRequests(b, func(prefix string, subscribe bool) (report bool, err error) {
		if !subscribe {
			p.cancel(prefix)
			p.cursor.Unsubscribe(prefix)
		} else if err = p.subscribe(prefix); err == nil {
			p.cursor.Subscribe(prefix)
		}
		return false, err
	})
	p.flushLater()
}

func (p *feedSubscriberPeer) hasPending() bool { return p.cursor.Pending() && p.window.HasQuota() }

func (p *feedSubscriberPeer) prepareWrite() { p.refill() }

// gainRoom gives the cursor its share of a queue that waiting callers would keep full.
func (p *feedSubscriberPeer) gainRoom() { p.refill() }

// refill lets the cursor add to a queue that has room, up to a quarter of its limits.
func (p *feedSubscriberPeer) refill() {
	l := &p.out
	if !p.hasPending() || l.congested || p.state >= peerStopping {
		return
	}
	maxMsgs, maxSize := min(l.msgs+l.maxMsgs/4, l.maxMsgs-1), l.size+min(l.maxSize/4, refillSize)
	p.cursor.Fill(func(wire []byte) bool {
		putUpdate(l, wire)
		p.window.SendQuota()
		return l.msgs < maxMsgs && l.size < maxSize && p.window.HasQuota()
	})
	p.chargeCursor()
}

func (p *feedSubscriberPeer) leave() {
	count, deferred := &p.out.count, uint64(p.cursor.Deferred())
	count.Accepted += deferred
	if p.s.phase == closed {
		count.Dropped.Closed += deferred
	} else {
		count.Dropped.Disconnected += deferred
	}
	p.cursor = lastvalue.NewCursor(nil)
	p.subscriberPeer.leave()
}

// addStats counts the deferred updates as queued. The send queue counts each update only once
// the cursor has put it there.
func (p *feedSubscriberPeer) addStats(stats *socket.PeerStats) {
	p.subscriberPeer.addStats(stats)
	stats.Out.Accepted += uint64(p.cursor.Deferred())
	stats.Out.Queued += uint64(p.cursor.Deferred())
}
