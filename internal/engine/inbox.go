package engine

import (
	"github.com/skeinmq/skein/internal/trie"
	"github.com/skeinmq/skein/internal/zmtp"
)

// departedCost is the memory that is counted for a departed peer with unread messages.
const departedCost = 2 << 10

// A receiveQueue holds the messages of one peer until the application receives them.
type receiveQueue struct {
	boundedQueue
	label  []byte // unless it is nil, a frame that is put before each message
	listed bool   // the peer is in inbox.ready
}

// An inbox gives the application the messages of all the receive queues. It takes one message
// from each peer, in round robin.
type inbox struct {
	peers *peerSet
	ready ring[*peer] // peers with unread messages

	// inArrivalOrder says that ready has an entry for each message, and not one for each peer.
	// The role then adds the entries.
	inArrivalOrder bool
	filter         *trie.Trie[int] // if set, the only topics to deliver

	// unread is the memory of the whole messages that wait for the application. The
	// application will free that memory, so past maxUnread reading pauses, and no peer is
	// disconnected.
	unread, maxUnread int
	throttled         bool // a peer has paused because of maxUnread

	arrivals  waitList      // callers of Recv
	receivers int           // callers asleep until a message comes, on any list
	readable  chan struct{} // closed at the next arrival, if anyone asked

	slab       slab
	prefetched byte // keeps the compiler from dropping the reads of prefetch
}

func (in *inbox) empty() bool { return in.ready.n == 0 }
func (in *inbox) full() bool  { return in.unread >= in.maxUnread }

// first returns the peer whose message is to be received next.
func (in *inbox) first() *peer { return in.ready.at(0) }

// add queues a block of p's messages.
func (in *inbox) add(p *peer, b *block) {
	before := p.in.cost()
	p.in.putAll(b)
	in.unread += p.in.cost() - before
	in.offer(p)
}

// offer lists p as ready if it has unread messages, and wakes a receiver for each message.
func (in *inbox) offer(p *peer) {
	if p.in.msgs == 0 {
		return
	}
	if !p.in.listed && !in.inArrivalOrder {
		p.in.listed = true
		in.ready.push(p)
	}
	in.arrivals.wake(p.in.msgs)
	in.signalReadable()
}

// suspendFirst takes the first peer off the ready list, until it is offered again.
func (in *inbox) suspendFirst() {
	in.ready.pop().in.listed = false
	in.unthrottle()
}

// take receives the first message of the first peer. If the filter does not match that
// message, take drops it and reports false.
func (in *inbox) take(to Sink) bool {
	p := in.first()
	frames, size := p.peek()
	if in.filter != nil && !in.filter.Matches(frames[0]) {
		p.skip(size)
		return false
	}
	p.deliver(to, frames, size)
	return true
}

// peek returns the frames of p's first message, which lie in Socket.frames, and its
// encoded size.
func (p *peer) peek() (frames [][]byte, size int) {
	frames = p.s.frames[:0]
	if p.in.label != nil {
		frames = append(frames, p.in.label)
	}
	p.s.frames, size = zmtp.NextMessage(frames, p.in.head.bytes())
	return p.s.frames, size
}

// skip drops the message that was peeked at as unwanted.
func (p *peer) skip(size int) {
	p.in.count.Dropped.Unwanted++
	clear(p.s.frames)
	p.consume(size)
}

// consume removes the first message of p, which must be the inbox's first peer.
func (p *peer) consume(size int) {
	s, in := p.s, &p.s.inbox
	before := p.in.cost()
	p.in.remove(size)
	in.unread += p.in.cost() - before
	if p.in.msgs > 0 && !in.inArrivalOrder {
		in.ready.rotate()
	} else {
		in.ready.pop()
		p.in.listed = false
	}
	s.sendRate.caughtUp = in.empty()
	if s.sendRate.caughtUp && s.cork.answering {
		s.cork.endAnswering()
	}
	cleared := p.in.clearCongestion()
	if p.paused && (cleared || p.in.msgs == 0) {
		p.wake()
	}
	if p.state == peerGone && p.in.msgs == 0 {
		in.forget(p)
	}
	if in.throttled {
		in.unthrottle()
	}
}

// keepDeparted keeps a peer whose connection has ended, until its messages are read.
func (in *inbox) keepDeparted(p *peer) {
	in.unread += departedCost
	if p.in.msgs == 0 {
		in.forget(p)
	}
}

func (in *inbox) forget(p *peer) {
	in.unread -= departedCost
	in.peers.forget(p)
}

// resumeUnread is the total at which throttled peers are read again.
func (in *inbox) resumeUnread() int { return in.maxUnread / 4 * 3 }

// unthrottle resumes the peers that had paused because of maxUnread, once enough has been
// received.
func (in *inbox) unthrottle() {
	if !in.throttled || in.unread > in.resumeUnread() && !in.empty() {
		return
	}
	in.throttled = false
	for _, p := range in.peers.all {
		if p.paused && p.mayRead() {
			p.wake()
		}
	}
}

// wakeAll wakes whoever waits for a message, to look again.
func (in *inbox) wakeAll() {
	in.arrivals.wakeAll()
	in.signalReadable()
}

func (in *inbox) signalReadable() {
	if in.readable != nil {
		close(in.readable)
		in.readable = nil
	}
}

// close drops and counts every unread message.
func (in *inbox) close() {
	in.ready = ring[*peer]{}
	for _, p := range in.peers.all {
		in.unread -= p.in.cost()
		p.in.count.Dropped.Closed += p.in.clear()
		if p.state == peerGone {
			in.forget(p)
		}
	}
	in.wakeAll()
}
