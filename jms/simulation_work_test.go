package jms

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/grace"
)

// The queues. Beside these each reader of a line has a queue of its own: see simLineModel.
var (
	simJobs     = Queue("jobs")     // has competing consumers, and transactions
	simPayments = Queue("payments") // likewise, and has a dedup window
	// Nothing is taken from these two until the end, so they show exactly what was stored.
	simLedger  = Queue("ledger")
	simShipped = Queue("shipped")

	simQueues = Resources{Queues: map[string]QueueConfig{
		"jobs":     {MaxDeliveries: -1, AckTimeout: 2 * time.Second, RetryDelay: 50 * time.Millisecond, RetryBackoff: 1},
		"payments": {MaxDeliveries: -1, AckTimeout: 2 * time.Second, RetryDelay: -1, DedupWindow: 24 * time.Hour},
		"ledger":   {MaxDeliveries: -1},
		"shipped":  {MaxDeliveries: -1},
	}}
	simLineConfig = QueueConfig{MaxDeliveries: -1, AckTimeout: -1, RetryDelay: -1}
)

// A simWorker is one goroutine of an application. It records each call in the history.
type simWorker struct {
	*simProcess
	sim       *simulation
	name      string
	random    *rand.Rand
	sent      int
	readsLine bool
	// timeout, if set, is the timeout of every call.
	timeout time.Duration
}

func (s *simulation) newWorker(p *simProcess, job string) *simWorker {
	return &simWorker{simProcess: p, sim: s, name: p.name + "/" + job, random: rand.New(rand.NewPCG(s.random.Uint64(), 0))}
}

// employ gives a client every job, and a replica's own service two.
func (s *simulation) employ(p *simProcess) {
	jobs := []func(*simWorker){(*simWorker).consume, (*simWorker).transact, (*simWorker).readLine}
	if p.fs != nil {
		jobs = jobs[s.random.IntN(len(jobs)):][:1]
	}
	for i, job := range append(jobs, (*simWorker).produce) {
		w := s.newWorker(p, strconv.Itoa(i))
		s.workers.Add(1)
		p.workers.Go(func() {
			defer s.workers.Add(-1)
			job(w)
		})
	}
}

// rest waits between two pieces of work, and reports whether there is to be another.
func (w *simWorker) rest() bool {
	most := pickFrom(w.random, 5*time.Millisecond, 300*time.Millisecond, 1500*time.Millisecond)
	_ = grace.Sleep(w.sim.working, time.Duration(w.random.Int64N(int64(most))))
	for !w.readsLine && w.hushes.Load() > 0 && w.sim.working.Err() == nil && w.alive.Err() == nil {
		time.Sleep(5 * simStep)
	}
	w.awaitResume()
	return w.sim.working.Err() == nil && w.alive.Err() == nil && w.node.Err() == nil
}

// call makes a call that may give up before an election is over, or may outlast one.
func (w *simWorker) call(do func(context.Context) error) (simCall, error) {
	timeout := w.timeout
	if timeout == 0 {
		timeout = pickFrom(w.random, 30*time.Millisecond, 500*time.Millisecond, 2*time.Second, 4*time.Second)
	}
	ctx, cancel := context.WithTimeout(w.alive, timeout)
	defer cancel()
	began := w.sim.history.now()
	err := do(ctx)
	return w.sim.history.end(began, err), err
}

func (w *simWorker) newText() string {
	w.sent++
	return w.name + "#" + strconv.Itoa(w.sent)
}

func (w *simWorker) recordSend(how string, send simSend, err error) {
	s := w.sim
	s.story.tell("%s: %s %s to %s: %v", w.name, how, send.text, send.queue, err)
	s.totals.add(how+" "+send.outcome.String(), 1)
	s.history.locked(func() { s.history.sends = append(s.history.sends, send) })
}

func (w *simWorker) produce() {
	for w.rest() {
		to := pickFrom(w.random, simJobs, simLedger)
		switch w.random.IntN(7) {
		case 0:
			w.sendMany(to)
		case 1:
			w.post(to)
		case 2:
			w.pay()
		case 3:
			w.send(to)
		default:
			if line := w.pickLine(); line != "" {
				w.send(line)
			}
		}
	}
}

func (w *simWorker) send(to Destination) simOutcome {
	text := w.newText()
	call, err := w.call(func(ctx context.Context) error { return w.node.Send(ctx, to, codec.Text(text)) })
	w.recordSend("send", simSend{call, text, to, w.name}, err)
	return call.outcome
}

func (w *simWorker) post(to Destination) {
	text := w.newText()
	call, err := w.call(func(ctx context.Context) error { return w.node.Post(ctx, to, codec.Text(text)) })
	w.recordSend("post", simSend{call, text, to, w.name + " by post"}, err)
}

func (w *simWorker) sendMany(to Destination) {
	var waits []func()
	for range 2 + w.random.IntN(4) {
		text := w.newText()
		var receipt *Receipt
		queued, err := w.call(func(ctx context.Context) (err error) {
			receipt, err = w.node.SendAsync(ctx, to, codec.Text(text))
			return err
		})
		waits = append(waits, func() {
			if err == nil {
				_, err = w.call(receipt.Wait)
			}
			w.recordSend("async send", simSend{w.sim.history.end(queued.began, err), text, to, w.name}, err)
		})
	}
	for _, wait := range waits {
		wait()
	}
}

// pay sends one id several times, whatever it is told.
func (w *simWorker) pay() {
	id := w.newText()
	for again := true; again; again = w.random.IntN(3) > 0 && w.rest() {
		call, err := w.call(func(ctx context.Context) error { return w.node.Send(ctx, simPayments, named(id)) })
		w.recordSend("send with an id", simSend{call, id, simPayments, ""}, err)
	}
}

// pickLine returns one of the latest lines, which are likely to have a reader.
func (w *simWorker) pickLine() (line Destination) {
	h := &w.sim.history
	h.locked(func() {
		if len(h.lines) > 0 {
			line = pickFrom(w.random, h.lines[max(0, len(h.lines)-4):]...)
		}
	})
	return line
}

// A simConsumer is a consumer, and what the history needs to know of it.
type simConsumer struct {
	*Consumer
	queue Destination
	// fetchesSince is set if it fetches ahead: a home may then have decided on any of
	// its deliveries as soon as it was opened.
	fetchesSince int64
}

// open returns a consumer that has a home, or nil.
func (w *simWorker) open(session *Session, from Destination, prefetch int) *simConsumer {
	c := &simConsumer{queue: from}
	call, err := w.call(func(ctx context.Context) (err error) {
		c.Consumer, err = w.node.client.consume(ctx, from, ConsumerConfig{Prefetch: prefetch}, session)
		if err != nil {
			return err
		}
		return c.WaitHomes(ctx, 1)
	})
	if err != nil {
		if c.Consumer != nil {
			_ = c.Close() // it has no error of its own
		}
		return nil
	}
	if prefetch >= 0 {
		c.fetchesSince = call.began
	}
	return c
}

// take makes one call of Receive or TryReceive, and settles what that returns. Settle
// returns the acknowledgement that it tried, if any.
func (w *simWorker) take(c *simConsumer, receive func(context.Context) (*Delivery, error), settle func(*Delivery, *simDelivery)) error {
	var d *Delivery
	call, err := w.call(func(ctx context.Context) (err error) {
		d, err = receive(ctx)
		return err
	})
	s, record := w.sim, simDelivery{simCall: call, queue: c.queue}
	switch {
	case errors.Is(err, ErrEmpty):
		s.story.tell("%s: %s: %v", w.name, c.queue, err)
		s.totals.add("ErrEmpty", 1)
	case err != nil:
		return err
	default:
		record.text, err = d.Text()
		s.must(err)
		s.story.tell("%s: got %s from %s", w.name, record.text, c.queue)
		s.totals.add("deliveries", 1)
		if c.fetchesSince != 0 {
			record.began = c.fetchesSince
		}
		settle(d, &record)
	}
	s.history.locked(func() { s.history.deliveries = append(s.history.deliveries, record) })
	return err
}

func (w *simWorker) ack(d *Delivery, record *simDelivery) {
	call, err := w.call(d.Ack)
	w.sim.story.tell("%s: ack %s: %v", w.name, record.text, err)
	w.sim.totals.add("ack "+call.outcome.String(), 1)
	record.ack = &call
}

// handle may hold a delivery for long enough to meet a fault, and may reject it.
func (w *simWorker) handle(d *Delivery, record *simDelivery) {
	if w.random.IntN(3) == 0 {
		w.rest()
	}
	if w.random.IntN(6) > 0 {
		w.ack(d, record)
		return
	}
	call, err := w.call(d.Reject)
	w.sim.story.tell("%s: reject %s: %v", w.name, record.text, err)
	w.sim.totals.add("reject "+call.outcome.String(), 1)
}

// takeSome opens a consumer of a queue that has others, and takes a few messages with it.
func (w *simWorker) takeSome(session *Session, settle func(*Delivery, *simDelivery)) {
	c := w.open(session, pickFrom(w.random, simJobs, simJobs, simPayments), pickFrom(w.random, -1, -1, 0))
	if c == nil {
		return
	}
	defer c.Close()
	for again := true; again; again = w.random.IntN(8) > 0 && w.rest() {
		_ = w.take(c, pickFrom(w.random, c.Receive, c.TryReceive), settle) // the history has what matters
	}
}

func (w *simWorker) consume() {
	for w.rest() {
		w.takeSome(nil, w.handle)
	}
}

// transact takes each message in a transaction that sends two others.
func (w *simWorker) transact() {
	for w.rest() {
		session, err := w.node.NewSession(SessionConfig{Mode: Transacted})
		if err != nil {
			return // the node has stopped
		}
		w.takeSome(session, func(_ *Delivery, record *simDelivery) { w.commit(session, record) })
		w.sim.must(session.Close())
	}
}

func (w *simWorker) commit(session *Session, record *simDelivery) {
	queues := []Destination{simLedger, simShipped}
	record.outputs = []string{w.newText(), w.newText()}
	call, err := w.call(func(ctx context.Context) error {
		for i, to := range queues {
			if err := session.Send(ctx, to, codec.Text(record.outputs[i])); err != nil {
				return err
			}
		}
		return session.Commit(ctx)
	})
	if call.outcome == simUnknown && w.random.IntN(2) == 0 {
		_, err = w.call(session.Commit)
		call = w.sim.history.end(call.began, err)
	}
	record.ack = &call
	w.sim.story.tell("%s: commit of %s: %v", w.name, record.text, err)
	for i, to := range queues {
		w.recordSend("send in a commit", simSend{call, record.outputs[i], to, ""}, err)
	}
}

// declareLine declares a queue that only this worker reads, and returns its consumer or nil.
func (w *simWorker) declareLine() *simConsumer {
	name := "line-" + strings.NewReplacer(".", "-", "/", "-").Replace(w.name)
	_, err := w.call(func(ctx context.Context) (err error) {
		via := w.node.ID()
		if w.fs == nil {
			via, err = w.node.WaitPeer(ctx, "sim://"+pickFrom(w.random, "a", "b", "c"))
		}
		if err != nil {
			return err
		}
		return w.node.Admin(via).Declare(ctx, queues(simLineConfig, name))
	})
	if err != nil {
		return nil
	}
	c := w.open(nil, Queue(name), -1)
	if h := &w.sim.history; c != nil {
		h.locked(func() { h.lines = append(h.lines, c.queue) })
	}
	return c
}

func (w *simWorker) readLine() {
	w.readsLine = true
	var c *simConsumer
	for c == nil {
		if !w.rest() {
			return
		}
		c = w.declareLine()
	}
	defer c.Close()
	for w.rest() {
		_ = w.take(c, c.TryReceive, w.handle) // the history has what matters
	}
}
