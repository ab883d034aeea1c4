package jms

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/socket"
)

var (
	crashRoles = []string{"producer", "home", "consumer"}
	// The producer sends to the first three. Nobody consumes "kept", so a repeat
	// there is no redelivery. The consumer acknowledges "work", and moves "input"
	// to "output" in transactions.
	crashQueues = []string{"kept", "work", "input", "output"}
	// crashConfirmations are the events that say a call has succeeded.
	crashConfirmations = []string{"Send", "SendAsync", "Post", "acknowledged", "committed"}
)

// crashInterval keeps a long run's backlog small enough to audit.
const crashInterval = time.Millisecond

func crashConfig(role, endpoint string) Config {
	if role == "home" { // with a limit, so that deliveries after a crash may be of poison messages
		return Config{Bind: endpoint, Resources: queues(QueueConfig{MaxDeliveries: 1 << 30}, crashQueues...)}
	}
	return Config{
		Peers:  []string{endpoint},
		Client: socket.Config{RedialMin: 2 * time.Millisecond, RedialMax: 10 * time.Millisecond},
	}
}

// A crashLoad is the work of a role between two of its crashes.
type crashLoad struct {
	node   *Node
	life   int
	report func(string)
}

// run works until the node stops.
func (l crashLoad) run(ctx context.Context, role string) {
	jobs := map[string][]func(context.Context) error{
		"producer": {l.produce("Send", l.node.Send), l.produce("Post", l.node.Post), l.produceAsync},
		"consumer": {l.acknowledge, l.move},
	}
	var wg sync.WaitGroup
	for _, job := range jobs[role] {
		wg.Go(func() {
			if err := job(ctx); ctx.Err() == nil {
				l.report(fmt.Sprintf("the %s failed: %v", role, err))
			}
		})
	}
	wg.Wait()
	<-l.node.Done()
}

func (l crashLoad) compose(way string, i int) (id string, to Destination, m *codec.Message) {
	queue := crashQueues[i%3]
	id = fmt.Sprintf("%s/%s/%d/%d", queue, way, l.life, i)
	return id, Queue(queue), urgent(id, i*7%10)
}

// A sendCall is Send or Post.
type sendCall func(context.Context, Destination, *codec.Message, ...SendOption) error

func (l crashLoad) produce(way string, call sendCall) func(context.Context) error {
	return func(ctx context.Context) error {
		for i := 0; ; i++ {
			id, to, m := l.compose(way, i)
			if err := call(ctx, to, m); err != nil {
				return err
			}
			l.report(way + " " + id)
			time.Sleep(crashInterval)
		}
	}
}

func (l crashLoad) produceAsync(ctx context.Context) error {
	const burst = 8
	for first := 0; ; first += burst {
		var ids [burst]string
		var receipts [burst]*Receipt
		for i := range burst {
			id, to, m := l.compose("SendAsync", first+i)
			receipt, err := l.node.SendAsync(ctx, to, m)
			if err != nil {
				return err
			}
			ids[i], receipts[i] = id, receipt
		}
		for i, receipt := range receipts {
			if err := receipt.Wait(ctx); err != nil {
				return err
			}
			l.report("SendAsync " + ids[i])
		}
		time.Sleep(crashInterval)
	}
}

func (l crashLoad) acknowledge(ctx context.Context) error {
	c, err := l.node.Consume(ctx, Queue("work"), ConsumerConfig{})
	if err != nil {
		return err
	}
	for {
		d, id, err := crashReceive(ctx, c)
		if err != nil {
			return err
		}
		l.report("received " + id)
		if err := d.Ack(ctx); err == nil {
			l.report("acknowledged " + id)
		} else if !errors.Is(err, ErrStale) && !errors.Is(err, ErrOutcomeUnknown) {
			return err
		}
	}
}

func (l crashLoad) move(ctx context.Context) error {
	s, err := l.node.NewSession(SessionConfig{Mode: Transacted})
	if err != nil {
		return err
	}
	c, err := s.Consume(ctx, Queue("input"), ConsumerConfig{})
	if err != nil {
		return err
	}
	for round := 0; ; round++ {
		var ids []string
		for range 1 + round%4 {
			d, id, err := crashReceive(ctx, c)
			if err != nil {
				return err
			}
			if err := s.Send(ctx, Queue("output"), urgent(id, d.Priority())); err != nil {
				return err
			}
			ids = append(ids, id)
		}
		if err := s.Commit(ctx); errors.Is(err, ErrStale) {
			continue
		} else if err != nil {
			return err
		}
		for _, id := range ids {
			l.report("committed " + id)
		}
	}
}

func crashReceive(ctx context.Context, c *Consumer) (*Delivery, string, error) {
	d, err := c.Receive(ctx)
	if err != nil {
		return nil, "", err
	}
	id, err := d.Text()
	return d, id, err
}
