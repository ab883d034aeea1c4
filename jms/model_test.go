package jms

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

var modelSeeds = flag.Uint64("model-seeds", 30, "how many runs to compare with the model of a queue")

const (
	modelSteps         = 250
	modelMaxDeliveries = 3
	// Every step takes whole ticks, and every deadline falls between two.
	modelTick       = 100 * time.Millisecond
	modelAckTimeout = 20*modelTick + modelTick/2
)

// modelSelectors has one for each consumer. The last is the session's.
var modelSelectors = [...]string{"", "", "colour = 0", "colour = 1", ""}

const modelTransacted = len(modelSelectors) - 1

func TestQueueAgreesWithItsModel(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				r := &modelRun{t: t, random: rand.New(rand.NewPCG(seed, 0)), disk: newDisk(), remote: seed%2 == 1}
				r.start()
				steps := []func(){
					r.send, r.send, r.send, r.send, r.receive, r.receive, r.receive, r.receive, r.receive, r.receive,
					r.settle, r.settle, r.settle, r.stage, r.finish, r.disturb,
				}
				for range modelSteps {
					steps[r.random.IntN(len(steps))]()
					r.compare()
					r.advance(1)
					r.compare()
				}
			})
		})
	}
}

type modelMessage struct {
	text                   string
	priority, colour       int
	place, deliveries      int
	due, expires, deadline time.Time // a deadline means that a consumer has it
}

func (m *modelMessage) matches(selector string) bool {
	return selector == "" || selector == fmt.Sprint("colour = ", m.colour)
}

// A modelQueue is what a queue should do, with no thought for speed.
type modelQueue struct {
	messages []*modelMessage
	places   int
	dead     []string
	counts   Counts
}

func (q *modelQueue) add(m *modelMessage) {
	q.counts.Enqueued++
	q.messages = append(q.messages, m)
	q.toBack(m)
}

func (q *modelQueue) toBack(m *modelMessage) {
	q.places++
	m.place = q.places
}

func (q *modelQueue) remove(m *modelMessage, count *uint64) {
	*count++
	q.messages = slices.DeleteFunc(q.messages, func(other *modelMessage) bool { return other == m })
}

func (q *modelQueue) bury(m *modelMessage) {
	q.remove(m, &q.counts.DeadLettered)
	q.dead = append(q.dead, m.text)
}

// retry ends an attempt that failed.
func (q *modelQueue) retry(m *modelMessage, delay time.Duration) {
	m.deadline = time.Time{}
	if m.deliveries >= modelMaxDeliveries {
		q.bury(m)
	} else if delay > 0 {
		m.due = time.Now().Add(delay)
		q.toBack(m)
	}
}

// catchUp does what has come due.
func (q *modelQueue) catchUp() {
	past := func(at time.Time) bool { return !at.IsZero() && !at.After(time.Now()) }
	for _, m := range slices.SortedFunc(slices.Values(q.messages), func(a, b *modelMessage) int {
		return cmp.Or(a.due.Compare(b.due), a.place-b.place)
	}) {
		if past(m.due) {
			m.due = time.Time{}
			q.toBack(m)
		}
		if past(m.deadline) {
			q.retry(m, 0)
		}
	}
	for _, m := range q.visible("") {
		if past(m.expires) && m.deadline.IsZero() {
			q.remove(m, &q.counts.Expired)
		}
	}
}

// visible returns the messages that are not delayed, in the order of delivery.
func (q *modelQueue) visible(selector string) []*modelMessage {
	list := slices.DeleteFunc(slices.Clone(q.messages), func(m *modelMessage) bool {
		return !m.due.IsZero() || !m.matches(selector)
	})
	slices.SortFunc(list, func(a, b *modelMessage) int { return cmp.Or(b.priority-a.priority, a.place-b.place) })
	return list
}

// A modelAttempt is a delivery that the test has not settled.
type modelAttempt struct {
	*Delivery
	message          *modelMessage
	consumer, number int
}

func (a modelAttempt) live() bool {
	return !a.message.deadline.IsZero() && a.message.deliveries == a.number
}

// A modelRun does each step to a real queue and to the model.
type modelRun struct {
	t      *testing.T
	random *rand.Rand
	disk   *disk
	remote bool // whether the client is another node than the home

	home, client *Node
	session      *Session
	consumers    [len(modelSelectors)]*Consumer

	model      modelQueue
	made       int
	held, inTx []modelAttempt
	staged     []*modelMessage
}

func (r *modelRun) start() {
	r.home = startOn(r.t, r.disk, Config{
		Bind:      endpoint(r.t, "home"),
		Resources: queues(QueueConfig{AckTimeout: modelAckTimeout, MaxDeliveries: modelMaxDeliveries, RetryDelay: -1}, "orders"),
	})
	if r.client = r.home; r.remote {
		r.client = join(r.t, r.home)
	}
	var err error
	r.session, err = r.client.NewSession(SessionConfig{Mode: Transacted})
	require.NoError(r.t, err)
	for i := range modelTransacted {
		r.attach(i)
	}
	r.consumers[modelTransacted] = consume(r.t, r.session, orders, ConsumerConfig{Prefetch: -1})
}

func (r *modelRun) attach(i int) {
	r.consumers[i] = consume(r.t, r.client, orders, ConsumerConfig{Selector: modelSelectors[i], Prefetch: -1})
}

func (r *modelRun) advance(ticks int) {
	for range ticks {
		time.Sleep(modelTick)
		r.model.catchUp()
	}
}

func (r *modelRun) pause() time.Duration {
	return time.Duration(r.random.IntN(30))*modelTick + modelTick/2
}

func (r *modelRun) compose() (*modelMessage, *codec.Message) {
	r.made++
	m := &modelMessage{text: strconv.Itoa(r.made), priority: []int{0, 4, 4, 9}[r.random.IntN(4)], colour: r.random.IntN(3)}
	out := with(m.text, "colour", int64(m.colour))
	out.SetPriority(m.priority)
	return m, out
}

func (r *modelRun) send() {
	m, out := r.compose()
	var delay, life time.Duration
	if r.random.IntN(4) == 0 {
		delay = r.pause()
		m.due = time.Now().Add(delay)
	}
	if r.random.IntN(4) == 0 {
		life = delay.Truncate(modelTick) + modelTick + r.pause()
		m.expires = time.Now().Add(life)
	}
	r.t.Logf("send %s: priority %d, colour %d, delay %v, life %v", m.text, m.priority, m.colour, delay, life)
	require.NoError(r.t, r.client.Send(soon(r.t), orders, out, Delay(delay), TimeToLive(life)))
	r.model.add(m)
}

func (r *modelRun) stage() {
	m, out := r.compose()
	r.t.Logf("stage %s: priority %d, colour %d", m.text, m.priority, m.colour)
	require.NoError(r.t, r.session.Send(soon(r.t), orders, out))
	r.staged = append(r.staged, m)
}

func (r *modelRun) receive() {
	i := r.random.IntN(len(r.consumers))
	d, err := r.consumers[i].TryReceive(soon(r.t))
	list := r.model.visible(modelSelectors[i])
	next := slices.IndexFunc(list, func(m *modelMessage) bool { return m.deadline.IsZero() })
	if next < 0 {
		require.ErrorIs(r.t, err, ErrEmpty)
		return
	}
	m := list[next]
	r.t.Logf("consumer %d receives %s", i, m.text)
	m.deadline = time.Now().Add(modelAckTimeout)
	if m.deliveries++; m.deliveries > 1 {
		r.model.counts.Redelivered++
	}
	require.NoError(r.t, err)
	require.Equal(r.t, m.text, text(r.t, d.Message))
	require.Equal(r.t, m.deliveries, d.DeliveryCount)
	require.Equal(r.t, m.deliveries > 1, d.Redelivered)
	if a := (modelAttempt{d, m, i, m.deliveries}); i == modelTransacted {
		r.inTx = append(r.inTx, a)
	} else {
		r.held = append(r.held, a)
	}
}

func (r *modelRun) settle() {
	if len(r.held) == 0 {
		return
	}
	i := r.random.IntN(len(r.held))
	a := r.held[i]
	r.held = slices.Delete(r.held, i, i+1)
	var (
		err    error
		effect func()
	)
	switch m, how := a.message, r.random.IntN(6); how {
	case 0, 1:
		r.t.Log("acknowledge", m.text)
		err, effect = a.Ack(soon(r.t)), func() { r.model.remove(m, &r.model.counts.Acknowledged) }
	case 2:
		r.t.Log("dead-letter", m.text)
		err, effect = a.DeadLetter(soon(r.t), "unwanted"), func() { r.model.bury(m) }
	default:
		var delay time.Duration
		if how > 3 {
			delay = r.pause()
		}
		r.t.Log("reject", m.text, "for", delay)
		err, effect = a.RejectFor(soon(r.t), delay), func() { r.model.retry(m, delay) }
	}
	if !a.live() {
		require.ErrorIs(r.t, err, ErrStale)
		return
	}
	require.NoError(r.t, err)
	effect()
}

func (r *modelRun) giveBack(attempts ...modelAttempt) {
	for _, a := range attempts {
		if a.live() {
			r.model.retry(a.message, 0)
		}
	}
}

// finish ends the transaction.
func (r *modelRun) finish() {
	switch {
	case r.random.IntN(3) == 0:
		r.t.Log("roll back")
		require.NoError(r.t, r.session.Rollback(soon(r.t)))
		r.giveBack(r.inTx...)
	case slices.ContainsFunc(r.inTx, func(a modelAttempt) bool { return !a.live() }):
		r.t.Log("commit too late")
		require.ErrorIs(r.t, r.session.Commit(soon(r.t)), ErrStale)
		r.giveBack(r.inTx...)
	default:
		r.t.Log("commit")
		require.NoError(r.t, r.session.Commit(soon(r.t)))
		for _, a := range r.inTx {
			r.model.remove(a.message, &r.model.counts.Acknowledged)
		}
		for _, m := range r.staged {
			r.model.add(m)
		}
	}
	r.inTx, r.staged = nil, nil
}

func (r *modelRun) disturb() {
	switch r.random.IntN(5) {
	case 0:
		r.t.Log("restart")
		require.NoError(r.t, r.client.Close())
		synctest.Wait()
		require.NoError(r.t, r.home.Close())
		r.giveBack(slices.Concat(r.held, r.inTx)...)
		r.held, r.inTx, r.staged = nil, nil, nil
		r.model.catchUp()
		r.model.counts = Counts{}
		r.start()
		// What expired as it was given back may be counted by either node.
		synctest.Wait()
		r.model.counts.Expired = queueStats(r.home, "orders").Expired
	case 1, 2:
		i := r.random.IntN(modelTransacted)
		r.t.Log("replace consumer", i)
		require.NoError(r.t, r.consumers[i].Close())
		r.held = slices.DeleteFunc(r.held, func(a modelAttempt) bool {
			if a.consumer == i {
				r.giveBack(a)
			}
			return a.consumer == i
		})
		r.attach(i)
	default:
		ticks := r.random.IntN(30)
		r.t.Log("wait for", ticks, "ticks")
		r.advance(ticks)
	}
}

func (r *modelRun) compare() {
	synctest.Wait()
	r.model.catchUp()
	selector := modelSelectors[r.random.IntN(len(modelSelectors))]
	var want, got []string
	for _, m := range r.model.visible(selector) {
		if m.expires.IsZero() || m.expires.After(time.Now()) {
			want = append(want, m.text)
		}
	}
	for m, err := range r.client.Browse(soon(r.t), orders, selector) {
		require.NoError(r.t, err)
		got = append(got, text(r.t, m))
	}
	require.Equal(r.t, want, got, "browsing with %q", selector)

	stats := queueStats(r.home, "orders")
	expected := QueueStats{
		Name: "orders", Durable: true, Consumers: len(r.consumers), Counts: r.model.counts,
		Messages: int64(len(r.model.messages)), Bytes: stats.Bytes, Oldest: stats.Oldest,
	}
	for _, m := range r.model.messages {
		if !m.due.IsZero() {
			expected.Delayed++
		}
		if !m.deadline.IsZero() {
			expected.Unacknowledged++
		}
	}
	require.Equal(r.t, expected, stats)
	require.Equal(r.t, stats.Messages == 0, stats.Bytes == 0, "%d bytes", stats.Bytes)
	require.EqualValues(r.t, len(r.model.dead), queueStats(r.home, "dead-letters").Messages)
	if len(r.model.dead) > 0 && r.random.IntN(10) == 0 {
		require.ElementsMatch(r.t, r.model.dead, browse(r.t, r.home, deadLetters))
	}
}
