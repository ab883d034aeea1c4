package jms

import (
	"cmp"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	defaultPrefetch = 512
	// lookahead is how much work is fetched ahead, in time at the consumer's present rate.
	lookahead = 20 * time.Millisecond
	// maxFetchedWait is how long a fetched message may wait for the application.
	maxFetchedWait = 100 * time.Millisecond
	// maxReplicaSetDelay is the longest wait for a message that is attributed to a replica set's
	// syncs, and not to an empty queue.
	maxReplicaSetDelay = 500 * time.Millisecond
)

// prefetch is what a consumer has fetched ahead. A fast consumer gets enough to
// hide the round trip. A slow one gets only what it asks for, and one that stalls
// gives back what it has, so work always goes to whoever is idle.
type prefetch struct {
	fetched      []fetched
	waiting      int    // calls that want a message now
	arrival      signal // wakes one waiting call for each message
	fetchChanges uint64 // counts the times that messages have arrived or been released

	limit        int
	meanInterval time.Duration // a running mean of the time between two messages
	lastTake     time.Time

	timer *time.Timer
	armed bool
}

// A fetched is a message that has arrived, and that the application has not been given yet.
type fetched struct {
	from *attachment
	wire.Attempt
	envelope []byte
	arrived  time.Time
}

func prefetchLimit(prefetch int) int {
	return min(max(0, cmp.Or(prefetch, defaultPrefetch)), wire.MaxTags/2)
}

// topUp gives the homes credit for what the consumer wants and does not have.
func (c *Consumer) topUp() {
	needed := max(c.waiting, c.wanted)
	want := max(needed, min(c.limit, int(lookahead/max(c.meanInterval, 1))))
	if c.window != nil {
		needed = c.demand()
		want = needed
	}
	for _, a := range c.attachments {
		if have := len(c.fetched) + a.credit; a.attached && !c.closed && have < want && (have < needed || have <= want/2) {
			a.credit += want - have
			a.conn.link.Send(wire.Op{Kind: wire.Credit, Consumer: a.id, Credit: want - have})
		}
	}
}

func (c *Consumer) addFetched(from *attachment, op *wire.Op) {
	now := time.Now()
	c.fetchChanges++
	from.timeout = op.Delay
	from.fetchedCount += len(op.Payloads)
	for i, envelope := range op.Payloads {
		c.fetched = append(c.fetched, fetched{from, op.Attempts[i], envelope, now})
	}
	c.arrival.wake(len(c.fetched))
	c.progress.raise()
	if !c.armed {
		c.arm(maxFetchedWait)
	}
}

// take removes and returns the first count fetched messages. The caller must start them.
func (c *Consumer) take(count int) []fetched {
	taken, now := c.fetched[:count:count], time.Now()
	c.fetched = c.fetched[count:]
	for i := range taken {
		taken[i].from.fetchedCount--
	}
	// A slow batch counts as slow however many messages it has, since whatever is fetched ahead for
	// it would be given back.
	interval := maxFetchedWait
	if since := now.Sub(c.lastTake); since < maxFetchedWait {
		interval = since / time.Duration(count)
	}
	c.meanInterval += (interval - c.meanInterval) / 4
	c.lastTake = now
	return taken
}

// discountReplicaSetWait keeps a wait for a replica set out of the consumer's meanInterval. A
// replica set delivers only after a majority has synced, which may take longer than the lookahead.
// A fast consumer would then look like a slow one, and get only one message for each sync from then
// on.
func (c *Consumer) discountReplicaSetWait(began time.Time) {
	for _, a := range c.attachments {
		if a.conn.isReplicaSet() {
			c.lastTake = c.lastTake.Add(min(time.Since(began), time.Since(c.lastTake), maxReplicaSetDelay))
			return
		}
	}
}

// replenish adjusts the credit after a message has been taken from a home.
func (c *Consumer) replenish(from *attachment) {
	// Check only this home for excess. If another home's messages were given back for arriving
	// second, a distant home would never get a message through.
	c.releaseExcess(from)
	c.topUp()
}

// releaseExcess enforces the prefetch limit once no call is waiting. Calls that gave up leave their
// credit behind, which would fetch messages that nobody has asked for.
func (c *Consumer) releaseExcess(a *attachment) {
	if c.waiting+c.wanted == 0 && a.fetchedCount+a.credit > c.limit {
		c.release()
	}
}

func (c *Consumer) arm(d time.Duration) {
	c.armed = true
	if c.timer == nil {
		c.timer = time.AfterFunc(d, c.releaseIfStalled)
	} else {
		c.timer.Reset(d)
	}
}

// releaseIfStalled runs on c's timer. It gives back the fetched messages if the oldest has waited
// maxFetchedWait for the application.
func (c *Consumer) releaseIfStalled() {
	c.client.mu.Lock()
	defer c.client.mu.Unlock()
	c.armed = false
	if len(c.fetched) == 0 || c.wanted > 0 { // a batch that is being filled keeps its messages
		return
	}
	if left := maxFetchedWait - time.Since(c.fetched[0].arrived); left > 0 {
		c.arm(left)
		return
	}
	c.stalled = true
	c.release()
	c.topUp()
}

// releaseBeforeReturn gives back what was fetched ahead, so that it does not overtake a message
// that is about to go back to its place in the queue.
func (c *Consumer) releaseBeforeReturn() {
	for _, a := range c.attachments {
		if len(c.fetched)+a.credit > 0 {
			c.release()
			c.arrival.wake(1) // one call asks again, for all that wait, once the message is back
			return
		}
	}
}

// release gives back the messages that have been fetched or are on their way, and cancels all
// credit.
func (c *Consumer) release() {
	c.fetched, c.meanInterval = nil, maxFetchedWait
	c.fetchChanges++
	c.progress.raise() // to ask again
	for _, a := range c.attachments {
		if a.attached {
			a.credit, a.fetchedCount = 0, 0
			a.round++
			a.conn.link.Send(wire.Op{Kind: wire.Release, Consumer: a.id, Round: a.round})
		}
	}
}
