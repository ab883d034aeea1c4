package jms

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

const (
	cutSteps        = 80
	cutLongestDelay = time.Second
	// cutPause lets the nodes finish what a step has begun.
	cutPause = 30 * cutSyncTime
)

// Both homes have "work", which is consumed, and "done", where transactions move
// its messages. Home A has the rest: "small" is limited, and is deleted and
// declared again, and a fanout exchange fills "left" and "right". The sender has
// "own", which is limited too.
var cutQueues = []string{"work", "done", "small", "left", "right", "own", "dead-letters"}

// cutConfig returns a node's. Limit is that of its limited queue.
func cutConfig(t *testing.T, node int, limit int64) Config {
	r := queues(QueueConfig{}, "dead-letters")
	cfg := Config{Bind: endpoint(t, fmt.Sprint(node))}
	switch node {
	case cutSender:
		r.Queues["own"] = QueueConfig{MaxMessages: limit}
		cfg.Peers = []string{endpoint(t, fmt.Sprint(cutHomeA)), endpoint(t, fmt.Sprint(cutHomeB))}
	case cutHomeA:
		r.Queues["small"], r.Queues["left"], r.Queues["right"] = QueueConfig{MaxMessages: limit}, QueueConfig{}, QueueConfig{}
		r.Exchanges = map[string]ExchangeConfig{"both": {Kind: FanoutExchange}}
		r.Bindings = []Binding{{Exchange: "both", Queue: "left"}, {Exchange: "both", Queue: "right"}}
		fallthrough
	default:
		r.Queues["work"], r.Queues["done"] = QueueConfig{MaxDeliveries: 2, KeepExpired: true}, QueueConfig{}
	}
	cfg.Resources = r
	return cfg
}

// cutBoundedConfig has "work" overflow and age, with many priorities, into a chain of
// exchanges that ends at "dead-letters".
func cutBoundedConfig(t *testing.T, node int, limit int64) Config {
	cfg := cutConfig(t, node, limit)
	if node == cutSender {
		return cfg
	}
	r := &cfg.Resources
	r.Queues["work"] = QueueConfig{
		MaxDeliveries: 2, KeepExpired: true, MaxLength: 2, MaxLengthBytes: 19, MaxAge: time.Minute, MaxPriority: 200, DeadLetterExchange: "dead",
	}
	r.Exchanges = map[string]ExchangeConfig{"dead": {}, "inner": {Kind: FanoutExchange, Internal: true}, "both": {Kind: FanoutExchange}}
	if node != cutHomeA {
		delete(r.Exchanges, "both")
	}
	r.Bindings = append(r.Bindings, Binding{Exchange: "dead", ToExchange: "inner", Key: "work"}, Binding{Exchange: "inner", Queue: "dead-letters"})
	return cfg
}

// cutWork does random steps to some nodes, and tells their record what it knows.
type cutWork struct {
	t      *testing.T
	random *rand.Rand
	record *cutRecord
	disks  [cutNodes]*disk
	nodes  [cutNodes]*Node
	made   int
}

func newCutWork(t *testing.T, random *rand.Rand, record *cutRecord) *cutWork {
	w := &cutWork{t: t, random: random, record: record}
	for node := range cutNodes {
		w.disks[node] = newDisk()
		w.start(node)
	}
	w.awaitLinks()
	record.mu.Lock()
	record.moments = nil // a node that has yet to store its id is no node
	record.mu.Unlock()
	return w
}

type cutStep struct {
	name string
	do   func()
}

func (w *cutWork) do(number int, step cutStep) {
	w.record.change(func() { w.record.now.step = fmt.Sprintf("step %d: %s", number, step.name) })
	step.do()
	w.pause()
}

func (w *cutWork) runMixed() {
	steps := []cutStep{
		{"send", w.send}, {"send", w.send}, {"post", w.post}, {"post with no link", w.postUnlinked}, {"post with no link", w.postUnlinked},
		{"receive", w.receive}, {"receive", w.receive}, {"receive", w.receive}, {"transaction", w.transact},
		{"delete or declare", w.deleteOrDeclare}, {"purge", w.purge}, {"redrive", w.redrive}, {"restart", w.restart},
		{"wait", func() { time.Sleep(cutLongestDelay / 2) }},
		{"wait until the outbox is forgotten", func() { time.Sleep(2 * time.Minute) }},
	}
	for i := range cutSteps {
		w.do(i, steps[w.random.IntN(len(steps))])
	}
}

func (w *cutWork) start(node int) {
	w.nodes[node] = startOn(w.t, recordedDisk{w.disks[node], w.record, node}, w.record.config(w.t, node, 2))
}

func (w *cutWork) sender() *Node { return w.nodes[cutSender] }

func (w *cutWork) peers() []string { return cutConfig(w.t, cutSender, 0).Peers }

func (w *cutWork) pause() {
	time.Sleep(cutPause)
	synctest.Wait()
}

func (w *cutWork) awaitLinks() {
	for _, endpoint := range w.peers() {
		_, err := w.sender().WaitPeer(soon(w.t), endpoint)
		require.NoError(w.t, err)
	}
	w.pause()
}

func (w *cutWork) delay() time.Duration {
	return time.Millisecond + time.Duration(w.random.Int64N(int64(cutLongestDelay)))
}

func (w *cutWork) compose() (string, *codec.Message) {
	w.made++
	text := fmt.Sprint("message ", w.made)
	return text, urgent(text, []int{1, 4, 9}[w.random.IntN(3)])
}

func (w *cutWork) destination() Destination {
	return []Destination{Queue("work"), Queue("work"), Queue("small"), Queue("own"), Exchange("both")}[w.random.IntN(5)]
}

func (w *cutWork) send() { w.submit(w.sender().Send, w.destination()) }
func (w *cutWork) post() { w.submit(w.sender().Post, w.destination()) }

func (w *cutWork) submit(call sendCall, to Destination) {
	text, m := w.compose()
	var options []SendOption
	if to == Queue("work") {
		options = append(options, []SendOption{{}, {}, Delay(w.delay()), TimeToLive(w.delay())}[w.random.IntN(4)])
	}
	fact := cutFact{kind: cutSending, texts: []string{text}, copies: 1}
	if to == Exchange("both") {
		fact.copies = 2
	}
	w.record.learn(fact)
	switch err := call(within(w.t, cutPause), to, m, options...); {
	case err == nil:
		fact.kind = cutSent
	case errors.Is(err, ErrOutcomeUnknown):
		return
	default:
		fact.kind = cutRefused
	}
	w.record.learn(fact)
}

// postUnlinked has several messages forwarded together.
func (w *cutWork) postUnlinked() {
	w.unlinked(func() {
		to := w.destination()
		for range 2 + w.random.IntN(4) {
			w.submit(w.sender().Post, to)
		}
	})
}

// unlinked has the sender do something with no link to the other nodes.
func (w *cutWork) unlinked(do func()) {
	for _, endpoint := range w.peers() {
		require.NoError(w.t, w.sender().Disconnect(endpoint))
	}
	w.pause()
	do()
	for _, endpoint := range w.peers() {
		require.NoError(w.t, w.sender().Connect(endpoint))
	}
	w.awaitLinks()
}

// take returns a message, or nil.
func (w *cutWork) take(c *Consumer) *Delivery {
	d, err := c.TryReceive(soon(w.t))
	if err != nil {
		require.ErrorIs(w.t, err, ErrEmpty)
	}
	return d
}

func (w *cutWork) receive() {
	c := consume(w.t, w.sender(), Queue("work"), ConsumerConfig{Prefetch: -1})
	defer c.Close()
	if d := w.take(c); d != nil {
		w.settle(d)
	}
}

func (w *cutWork) settle(d *Delivery) {
	switch ctx := soon(w.t); w.random.IntN(5) {
	case 0:
		w.remove([]string{text(w.t, d.Message)}, func() error { return d.Ack(ctx) })
	case 1:
		require.NoError(w.t, d.DeadLetter(ctx, "unwanted"))
	case 2:
		require.NoError(w.t, d.RejectFor(ctx, 0))
	default:
		require.NoError(w.t, d.RejectFor(ctx, w.delay()))
	}
}

func (w *cutWork) remove(texts []string, do func() error) {
	w.record.learn(cutFact{kind: cutRemoving, texts: texts})
	require.NoError(w.t, do())
	w.record.learn(cutFact{kind: cutRemoved, texts: texts})
}

// transact turns a message of "work" into two of "done".
func (w *cutWork) transact() {
	s, err := w.sender().NewSession(SessionConfig{Mode: Transacted})
	require.NoError(w.t, err)
	defer s.Close()
	fact := cutFact{kind: cutSending, copies: 1}
	if d := w.take(consume(w.t, s, Queue("work"), ConsumerConfig{Prefetch: -1})); d != nil {
		fact.inputs = []string{text(w.t, d.Message)}
	}
	for range 2 {
		text, m := w.compose()
		require.NoError(w.t, s.Send(soon(w.t), Queue("done"), m))
		fact.texts = append(fact.texts, text)
	}
	w.record.learn(fact)
	w.remove(fact.inputs, func() error { return s.Commit(soon(w.t)) })
	fact.kind = cutSent
	w.record.learn(fact)
}

func (w *cutWork) deleteOrDeclare() {
	home, small := w.nodes[cutHomeA], Queue("small")
	if queueStats(home, "small").Name == "" {
		require.NoError(w.t, home.DeclareQueue("small", QueueConfig{MaxMessages: 2}))
		return
	}
	w.remove(w.settled(home, small), func() error { return home.Delete(small) })
}

func (w *cutWork) purge() {
	own := Queue("own")
	w.remove(w.settled(w.sender(), own), func() error {
		_, err := w.sender().Admin(w.sender().ID()).Purge(soon(w.t), own)
		return err
	})
}

// settled returns what a queue has once no more is on its way there.
func (w *cutWork) settled(home *Node, queue Destination) []string {
	time.Sleep(10 * cutPause)
	return browse(w.t, home, queue)
}

func (w *cutWork) redrive() {
	n := w.nodes[w.random.IntN(cutNodes)]
	_, _, err := n.Admin(n.ID()).Redrive(soon(w.t), deadLetters, "")
	require.NoError(w.t, err)
}

// restart stops a node while a post is on its way.
func (w *cutWork) restart() { w.restartAfter(w.post) }

func (w *cutWork) restartAfter(post func()) {
	node := w.random.IntN(cutNodes)
	post()
	time.Sleep(time.Duration(w.random.IntN(3)) * cutSyncTime)
	require.NoError(w.t, w.nodes[node].Close())
	w.pause()
	w.start(node)
	w.awaitLinks()
}
