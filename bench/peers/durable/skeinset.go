package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/bench/internal/durable"
	"github.com/skeinmq/skein/bench/peers/internal/rig"
	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

var skeinQueue = jms.Queue(queueName)

// serveSkeinReplica is ready once the replica sees a leader and two followers.
func serveSkeinReplica(ctx context.Context, name string, ports []string, dir string, ready func(addr string)) error {
	replicas := map[string]string{}
	for i, replica := range replicaNames {
		replicas[replica] = "tcp://127.0.0.1:" + ports[i]
	}
	node, err := jms.Open(jms.Config{
		Dir: dir, Replica: name, Replicas: replicas,
		Resources: jms.Resources{Queues: map[string]jms.QueueConfig{queueName: {Storage: jms.Durable}}},
	})
	if err != nil {
		return err
	}
	if err := rig.Await(ctx, startLimit, func(context.Context) error { return checkRoles(node.Stats().ReplicaSet) }); err != nil {
		return errors.Join(err, node.Close())
	}
	ready(replicas[name])
	select {
	case <-ctx.Done():
		return node.Close()
	case <-node.Done():
		return errors.Join(node.Err(), node.Close())
	}
}

func checkRoles(set *jms.ReplicaSetStats) error {
	roles := map[jms.ReplicaRole]int{}
	for _, r := range set.Replicas {
		roles[r.Role]++
	}
	if roles[jms.RoleLeader] != 1 || roles[jms.RoleFollower] != len(replicaNames)-1 {
		return fmt.Errorf("the set should have a leader and two followers, and has %v", roles)
	}
	return nil
}

// dialSkeinSet names every replica, and returns once it is linked to a leader that has the queue.
func dialSkeinSet(ctx context.Context, addrs string) (durable.Queue, error) {
	node, err := jms.Open(jms.Config{Peers: strings.Fields(addrs)})
	if err != nil {
		return nil, err
	}
	if err := node.WaitHome(ctx, skeinQueue); err != nil {
		return nil, errors.Join(err, node.Close())
	}
	return &skeinClient{node: node}, nil
}

// skeinClient sends and receives as the client of [durable.Dial] does, which takes only one peer.
type skeinClient struct {
	node     *jms.Node
	consumer *jms.Consumer // nil until the first Receive, so that sends run alone
}

func (c *skeinClient) Send(ctx context.Context, body []byte) (func(context.Context) error, error) {
	receipt, err := c.node.SendAsync(ctx, skeinQueue, codec.Bytes(body))
	if err != nil {
		return nil, err
	}
	return receipt.Wait, nil
}

func (c *skeinClient) Receive(ctx context.Context) ([]byte, error) {
	if c.consumer == nil {
		session, err := c.node.NewSession(jms.SessionConfig{Mode: jms.DupsOK})
		if err != nil {
			return nil, err
		}
		if c.consumer, err = session.Consume(ctx, skeinQueue, jms.ConsumerConfig{}); err != nil {
			return nil, err
		}
	}
	d, err := c.consumer.Receive(ctx)
	if err != nil {
		return nil, err
	}
	return d.Bytes()
}

func (c *skeinClient) Exhausted(ctx context.Context) (bool, error) {
	_, err := c.consumer.TryReceive(ctx)
	if errors.Is(err, jms.ErrEmpty) {
		return true, nil
	}
	return false, err
}

func (c *skeinClient) Close() error { return c.node.Close() }
