package engine

import (
	"github.com/skeinmq/skein/internal/lastvalue"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// refillSize bounds what a cursor adds to a queue at once, and so how long a snapshot
// holds the lock.
const refillSize = 32 << 10

// A followerPeer is a Follower, as a Feeder sees it.
type followerPeer struct {
	*subscriberPeer
	cursor  *lastvalue.Cursor
	window  lastvalue.Window
	charged int // the cursor's size, when the budget was last told
}

// full reports whether there is no room for a live update.
func (p *followerPeer) full() bool { return p.out.choked || p.window.Full() }

func (p *followerPeer) send(entry *lastvalue.Entry) {
	switch {
	case !p.full() && p.cursor.Owed() == 0:
		p.window.SendLive()
		putUpdate(&p.out, entry.Wire())
	case p.cursor.Owe(entry):
		p.out.count.Accepted++
		p.out.count.Dropped.Replaced++
	default:
		p.chargeCursor()
	}
}

// chargeCursor tells the budget of the cursor's size. A follower that is disconnected for
// it loses nothing: it comes back for a snapshot.
func (p *followerPeer) chargeCursor() {
	delta := p.cursor.Size() - p.charged
	p.charged += delta
	if err := p.s.budget.adjust(p.peer, delta); err != nil {
		p.fail(err)
	}
}

func (p *followerPeer) receive(b *block) {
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

func (p *followerPeer) owes() bool { return p.cursor.Pending() && p.window.HasQuota() }

func (p *followerPeer) prepareWrite() { p.refill() }

// gainRoom gives the cursor its share of a queue that waiting callers would keep full.
func (p *followerPeer) gainRoom() { p.refill() }

// refill lets the cursor add to a queue that has room, up to a quarter of its limits.
func (p *followerPeer) refill() {
	l := &p.out
	if !p.owes() || l.choked || p.state >= peerStopping {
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

func (p *followerPeer) leave() {
	count, owed := &p.out.count, uint64(p.cursor.Owed())
	count.Accepted += owed
	if p.s.phase == closed {
		count.Dropped.Closed += owed
	} else {
		count.Dropped.Disconnected += owed
	}
	p.cursor = lastvalue.NewCursor(nil)
	p.subscriberPeer.leave()
}

// addStats counts the owed updates as queued. The queue counts each once it has it.
func (p *followerPeer) addStats(stats *socket.PeerStats) {
	p.subscriberPeer.addStats(stats)
	stats.Out.Accepted += uint64(p.cursor.Owed())
	stats.Out.Queued += uint64(p.cursor.Owed())
}
