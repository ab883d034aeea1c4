package durable

import (
	"context"
	"errors"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

var queue = jms.Queue("bench")

// Serve is the queue's home, on a free port of 127.0.0.1, until ctx ends.
func Serve(ctx context.Context, dir string, ready func(addr string)) error {
	home, err := jms.Open(jms.Config{
		Dir: dir, Bind: "tcp://127.0.0.1:*",
		Resources: jms.Resources{Queues: map[string]jms.QueueConfig{queue.Name(): {Storage: jms.Durable}}},
	})
	if err != nil {
		return err
	}
	ready(home.Endpoints()[0])
	select {
	case <-ctx.Done():
		return home.Close()
	case <-home.Done():
		return errors.Join(home.Err(), home.Close())
	}
}

// Dial links to the home that [Serve] runs.
func Dial(ctx context.Context, addr string) (Queue, error) {
	node, err := jms.Open(jms.Config{Peers: []string{addr}})
	if err != nil {
		return nil, err
	}
	if _, err := node.WaitPeer(ctx, addr); err != nil {
		return nil, errors.Join(err, node.Close())
	}
	return &client{node: node}, nil
}

type client struct {
	node     *jms.Node
	consumer *jms.Consumer // nil until the first Receive, so that sends run alone
}

func (c *client) Send(ctx context.Context, body []byte) (func(context.Context) error, error) {
	receipt, err := c.node.SendAsync(ctx, queue, codec.Bytes(body))
	if err != nil {
		return nil, err
	}
	return receipt.Wait, nil
}

func (c *client) Receive(ctx context.Context) ([]byte, error) {
	if c.consumer == nil {
		session, err := c.node.NewSession(jms.SessionConfig{Mode: jms.DupsOK})
		if err != nil {
			return nil, err
		}
		if c.consumer, err = session.Consume(ctx, queue, jms.ConsumerConfig{}); err != nil {
			return nil, err
		}
	}
	d, err := c.consumer.Receive(ctx)
	if err != nil {
		return nil, err
	}
	return d.Bytes()
}

func (c *client) Exhausted(ctx context.Context) (bool, error) {
	_, err := c.consumer.TryReceive(ctx)
	if errors.Is(err, jms.ErrEmpty) {
		return true, nil
	}
	return false, err
}

func (c *client) Close() error { return c.node.Close() }
