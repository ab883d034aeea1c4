package amqp_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// killWindow bounds a publisher's unconfirmed messages, and a consumer's unacknowledged ones.
const killWindow = 32

// A killLoad is clients that publish and consume without a pause, and connect again when
// they must. Each message goes to its client's own queue, and also to keptQueue.
type killLoad struct {
	t       *testing.T
	clients []*killClient
	lastID  atomic.Uint64
	kept    killLedger

	stopPublishers context.CancelFunc
	publishers     sync.WaitGroup
}

// keptQueue has no consumer at a kill, so what is confirmed can only come from the disk.
const keptQueue = "kept"

type killClient struct {
	server *testenv.Server
	queue  string
	ledger killLedger
	// sessions counts the times that its publisher or its consumer has started.
	sessions, confirms, deliveries atomic.Int64
}

// A killLedger has the ids that one queue has confirmed and has yet to deliver.
type killLedger struct {
	mu        sync.Mutex
	owed      map[uint64]bool
	delivered map[uint64]bool
}

func newKillLedger() killLedger {
	return killLedger{owed: map[uint64]bool{}, delivered: map[uint64]bool{}}
}

func (l *killLedger) confirm(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.delivered[id] {
		l.owed[id] = true
	}
}

func (l *killLedger) deliver(id uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.delivered[id] = true
	delete(l.owed, id)
}

func (l *killLedger) owedUpTo(last uint64) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for id := range l.owed {
		if id <= last {
			count++
		}
	}
	return count
}

// startKillLoad starts a client of each server. Nothing is declared again after a kill.
func startKillLoad(t *testing.T, servers ...*testenv.Server) *killLoad {
	l := &killLoad{t: t, kept: newKillLedger()}
	for i, server := range servers {
		c := &killClient{server: server, queue: fmt.Sprint("worked.", i), ledger: newKillLedger()}
		l.clients = append(l.clients, c)
		require.NoError(t, onChannel(server, func(ch *amqp091.Channel) error {
			_, keptErr := ch.QueueDeclare(keptQueue, true, false, false, false, nil)
			_, ownErr := ch.QueueDeclare(c.queue, true, false, false, false, nil)
			return errors.Join(keptErr, ownErr, ch.ExchangeDeclare("load", "topic", true, false, false, false, nil),
				ch.QueueBind(keptQueue, "#", "load", false, nil), ch.QueueBind(c.queue, c.queue, "load", false, nil))
		}))
	}

	var consumers sync.WaitGroup
	var publishing context.Context
	publishing, l.stopPublishers = context.WithCancel(t.Context())
	t.Cleanup(func() { l.publishers.Wait(); consumers.Wait() })
	for _, c := range l.clients {
		l.publishers.Go(func() { l.persist(publishing, c, l.publish) })
		consumers.Go(func() { l.persist(t.Context(), c, l.work) })
	}
	return l
}

// persist runs a job on one connection after another, until ctx ends.
func (l *killLoad) persist(ctx context.Context, c *killClient, job func(context.Context, *killClient, *amqp091.Channel) error) {
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		// A server that is down refuses the connection, which is not worth a line.
		_ = onChannel(c.server, func(ch *amqp091.Channel) error {
			c.sessions.Add(1)
			closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
			err := job(ctx, c, ch)
			if ch.IsClosed() {
				l.t.Logf("a client of %s has lost its channel: %v", c.queue, <-closed)
			}
			return err
		})
	}
}

func countSessions(clients []*killClient) (count int64) {
	for _, c := range clients {
		count += c.sessions.Load()
	}
	return count
}

// killBody returns up to 2 KiB that only this id has.
func killBody(id uint64) []byte {
	return bytes.Repeat(binary.BigEndian.AppendUint64(nil, id), 1+int(id%256))
}

func (l *killLoad) publish(ctx context.Context, c *killClient, ch *amqp091.Channel) error {
	if err := ch.Confirm(false); err != nil {
		return err
	}
	var waiters sync.WaitGroup
	defer waiters.Wait() // the last confirms before a kill matter most
	window := make(chan struct{}, killWindow)
	for ctx.Err() == nil {
		window <- struct{}{}
		id := l.lastID.Add(1)
		confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, "load", c.queue, false, false,
			amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: killBody(id)})
		if err != nil {
			return err
		}
		waiters.Go(func() {
			defer func() { <-window }()
			if stored, _ := confirm.WaitContext(ctx); stored { // false if ctx or the channel has ended
				c.ledger.confirm(id)
				l.kept.confirm(id)
				c.confirms.Add(1)
			}
		})
	}
	return ctx.Err()
}

func (l *killLoad) work(ctx context.Context, c *killClient, ch *amqp091.Channel) error {
	return l.consume(ctx, ch, c.queue, killWindow, func(id uint64) bool {
		c.ledger.deliver(id)
		c.deliveries.Add(1)
		return true
	})
}

// consume checks and acknowledges messages, until got returns false.
func (l *killLoad) consume(ctx context.Context, ch *amqp091.Channel, queue string, prefetch int, got func(id uint64) bool) error {
	if err := ch.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case d, ok := <-deliveries:
			if !ok {
				return errors.New("the consumer has ended")
			}
			var id uint64
			if _, err := binary.Decode(d.Body, binary.BigEndian, &id); err != nil || !bytes.Equal(d.Body, killBody(id)) {
				l.t.Errorf("%s has a message that was never sent: %x", queue, d.Body)
			}
			more := got(id)
			if err := d.Ack(false); err != nil || !more {
				return err
			}
		}
	}
}

// awaitProgress waits until each client has had count more confirms, and as many deliveries.
func (l *killLoad) awaitProgress(count int64, clients ...*killClient) {
	l.t.Helper()
	goals := map[*atomic.Int64]int64{}
	for _, c := range clients {
		goals[&c.confirms], goals[&c.deliveries] = c.confirms.Load()+count, c.deliveries.Load()+count
	}
	for _, c := range clients {
		for name, counter := range map[string]*atomic.Int64{"confirms": &c.confirms, "deliveries": &c.deliveries} {
			require.Eventually(l.t, func() bool { return counter.Load() >= goals[counter] }, clientTimeout, time.Millisecond,
				"the client of %s gets no more %s", c.queue, name)
		}
	}
}

// checkKept takes from keptQueue all that has been confirmed so far.
func (l *killLoad) checkKept(server *testenv.Server) {
	l.t.Helper()
	last := l.lastID.Load()
	if l.kept.owedUpTo(last) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(l.t.Context(), clientTimeout)
	defer cancel()
	err := onChannel(server, func(ch *amqp091.Channel) error {
		uncounted := 0 // counting is slow, so it waits for as many messages as were owed
		return l.consume(ctx, ch, keptQueue, 1000, func(id uint64) bool {
			l.kept.deliver(id)
			uncounted--
			if uncounted <= 0 {
				uncounted = l.kept.owedUpTo(last)
			}
			return uncounted > 0
		})
	})
	require.NoError(l.t, err, "%d confirmed messages are missing", l.kept.owedUpTo(last))
}

// finish stops the publishers, and checks that every queue delivers all that it has confirmed.
func (l *killLoad) finish(server *testenv.Server) {
	l.awaitProgress(killWindow, l.clients...)
	l.stopPublishers()
	l.publishers.Wait()
	l.checkKept(server)
	for _, c := range l.clients {
		require.EventuallyWithT(l.t, func(t *assert.CollectT) {
			assert.Zero(t, c.ledger.owedUpTo(l.lastID.Load()), "confirmed messages are missing from %s", c.queue)
		}, clientTimeout, 10*time.Millisecond)
		l.t.Logf("%s: %d confirms, %d deliveries", c.queue, c.confirms.Load(), c.deliveries.Load())
	}
}
