package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/skeinmq/skein/bench/peers/internal/rig"
	"github.com/skeinmq/skein/internal/rabbitmq"
)

// rabbitQueue is a quorum queue on three nodes, through a connection to its leader.
type rabbitQueue struct {
	nodes      rig.RabbitMQ
	conn       *amqp.Connection
	channel    *amqp.Channel
	deliveries <-chan amqp.Delivery // nil until the first Receive
	// stored is the queue's own count before the first Receive.
	stored, received int
}

// dialRabbitMQ declares the queue on the first node, which makes that node its leader.
func dialRabbitMQ(ctx context.Context, addr string) (*rabbitQueue, error) {
	q := new(rabbitQueue)
	err := json.Unmarshal([]byte(addr), &q.nodes)
	if err != nil {
		return nil, err
	}
	if q.conn, err = amqp.Dial("amqp://127.0.0.1:" + q.nodes.AMQPPorts[0]); err != nil {
		return nil, err
	}
	// The library's calls take no context, but do end with the connection.
	context.AfterFunc(ctx, func() { _ = q.conn.CloseDeadline(time.Now()) })
	if err := q.declare(ctx); err != nil {
		return nil, errors.Join(err, q.Close())
	}
	return q, nil
}

func (q *rabbitQueue) declare(ctx context.Context) (err error) {
	if q.channel, err = q.conn.Channel(); err != nil {
		return err
	}
	if _, err := q.channel.QueueDeclare(queueName, true, false, false, false, amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum}); err != nil {
		return err
	}
	if err := q.channel.Confirm(false); err != nil {
		return err
	}
	return rig.Await(ctx, startLimit, q.check)
}

// check fails unless the client's node leads the queue, with two followers, and each node
// syncs its log. A node whose settings name no way to sync uses the default, datasync.
func (q *rabbitQueue) check(ctx context.Context) error {
	got, err := q.nodes.Eval(ctx, fmt.Sprintf(`Node = '%s',
		{ok, Members, {_, Leader}} = rpc:call(Node, ra, members, [{'%%2F_%s', Node}]),
		Syncs = [maps:get(wal_sync_method, rpc:call(N, ra_system, fetch, [quorum_queues]), datasync) || {_, N} <- Members],
		io:format("leader ~s, members that sync by ~w", [Leader, Syncs])`, rabbitmq.NodeName(replicaNames[0]), queueName))
	if err != nil {
		return err
	}
	if want := "leader " + rabbitmq.NodeName(replicaNames[0]) + ", members that sync by [datasync,datasync,datasync]"; got != want {
		return fmt.Errorf("the queue should have %q, and has %q", want, got)
	}
	return nil
}

func (q *rabbitQueue) Send(ctx context.Context, body []byte) (func(context.Context) error, error) {
	confirmation, err := q.channel.PublishWithDeferredConfirmWithContext(ctx, "", queueName, false, false,
		amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		acked, err := confirmation.WaitContext(ctx)
		if err == nil && !acked {
			return errors.New("RabbitMQ refused a message, or closed the channel")
		}
		return err
	}, nil
}

func (q *rabbitQueue) Receive(ctx context.Context) ([]byte, error) {
	if q.deliveries == nil {
		state, err := q.channel.QueueDeclarePassive(queueName, true, false, false, false, nil)
		if err != nil {
			return nil, err
		}
		q.stored = state.Messages
		if q.deliveries, err = q.channel.Consume(queueName, "", true, false, false, false, nil); err != nil {
			return nil, err
		}
	}
	select {
	case d, ok := <-q.deliveries:
		if !ok {
			return nil, errors.New("RabbitMQ closed the channel")
		}
		q.received++
		return d.Body, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (q *rabbitQueue) Exhausted(ctx context.Context) (bool, error) {
	if err := q.check(ctx); err != nil {
		return false, err
	}
	if q.stored < q.received {
		return false, fmt.Errorf("the queue had only %d of %d messages when all were confirmed", q.stored, q.received)
	}
	return q.stored == q.received, nil
}

func (q *rabbitQueue) Close() error { return q.conn.Close() }
