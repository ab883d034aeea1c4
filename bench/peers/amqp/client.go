package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skeinmq/skein/bench/internal/durable"
)

// window bounds a publisher's unconfirmed messages, and a consumer's unacknowledged ones.
const window = 256

// A client is a connection with one channel, for one classic queue.
//
// If persistent, the queue is durable, and each message is persistent, confirmed and
// acknowledged. Otherwise none of that is so.
type client struct {
	channel    *amqp.Channel
	queue      string
	persistent bool
	published  int
}

// open returns a client that lasts as long as ctx.
func (s *server) open(ctx context.Context, queue string, persistent bool) (*client, error) {
	conn, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	channel, err := conn.Channel()
	if err != nil {
		return nil, err
	}
	if _, err = channel.QueueDeclare(queue, persistent, false, false, false, nil); err == nil && persistent {
		err = errors.Join(channel.Confirm(false), channel.Qos(window, 0, false))
	}
	return &client{channel: channel, queue: queue, persistent: persistent}, err
}

// publish sends at least one message, and goes on until it has sent for a duration, or
// sent limit. It then waits for the confirms.
func (c *client) publish(ctx context.Context, duration time.Duration, limit int) error {
	var pending [window]*amqp.DeferredConfirmation
	message, bodies := amqp.Publishing{Body: make([]byte, durable.Size)}, durable.Bodies()
	if c.persistent {
		message.DeliveryMode = amqp.Persistent
	}
	for start := time.Now(); c.published == 0 || c.published < limit && time.Since(start) < duration; c.published++ {
		slot := &pending[c.published%window]
		if err := confirmed(ctx, *slot); err != nil {
			return err
		}
		_, _ = bodies.Read(message.Body) // it cannot fail
		var err error
		if *slot, err = c.channel.PublishWithDeferredConfirm("", c.queue, false, false, message); err != nil {
			return err
		}
	}
	for _, confirmation := range pending {
		if err := confirmed(ctx, confirmation); err != nil {
			return err
		}
	}
	return nil
}

// confirmed waits for a confirmation, which is nil on a channel that has none.
func confirmed(ctx context.Context, confirmation *amqp.DeferredConfirmation) error {
	if confirmation == nil {
		return nil
	}
	acked, err := confirmation.WaitContext(ctx)
	if err == nil && !acked {
		return errors.New("the server refused a message, or closed the channel")
	}
	return err
}

// awaitStored waits until the queue has all that was published, which only a confirm would tell.
func (c *client) awaitStored(ctx context.Context) error {
	for ctx.Err() == nil {
		state, err := c.channel.QueueDeclarePassive(c.queue, c.persistent, false, false, false, nil)
		if err != nil || state.Messages == c.published {
			return err
		}
		time.Sleep(time.Millisecond)
	}
	return ctx.Err()
}

// consume checks every byte of what one publisher has sent, in order. It returns once total
// has told how many messages that is, and they have all come.
func (c *client) consume(total <-chan int) error {
	deliveries, err := c.channel.Consume(c.queue, "bench", !c.persistent, false, false, false, nil)
	if err != nil {
		return err
	}
	bodies, want := durable.Bodies(), make([]byte, durable.Size)
	for received, expected := 0, -1; expected < 0 || received < expected; {
		select {
		case expected = <-total:
		case d, ok := <-deliveries:
			if !ok {
				return fmt.Errorf("the consumer ended after %d messages", received)
			}
			received++
			_, _ = bodies.Read(want) // it cannot fail
			if !bytes.Equal(d.Body, want) {
				return fmt.Errorf("message %d is not the one that was sent", received)
			}
			if c.persistent {
				if err := d.Ack(false); err != nil {
					return err
				}
			}
		}
	}
	return c.channel.Cancel("bench", false) // the answer follows the acknowledgements
}

// remove deletes the queue, which must have so many messages.
func (c *client) remove(want int) error {
	left, err := c.channel.QueueDelete(c.queue, false, false, false)
	if err == nil && left != want {
		return fmt.Errorf("the queue was left with %d messages, and not %d", left, want)
	}
	return err
}
