package jms_test

import (
	"context"
	"fmt"
	"os"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

// openWithOrders returns a node whose queue "orders" has a message for each text.
// Each message has its text as its id too.
func openWithOrders(cfg jms.Config, texts ...string) *jms.Node {
	cfg.Resources = jms.Resources{Queues: map[string]jms.QueueConfig{"orders": {}}}
	node, err := jms.Open(cfg)
	check(err)
	for _, text := range texts {
		m := codec.Text(text)
		m.ID = text
		check(node.Send(context.Background(), jms.Queue("orders"), m))
	}
	return node
}

func ExampleNode_Stats() {
	node := openWithOrders(jms.Config{}, "tea", "cake")
	defer node.Close()

	for _, q := range node.Stats().Queues {
		fmt.Println(q.Kind(), q.Name, q.Messages, q.Enqueued)
	}
	// Output: queue orders 2 2
}

// Only a node with a directory has statistics about its disk. The output depends on the disk,
// so this example is not run as a test.
func ExampleDiskStats() {
	dir, err := os.MkdirTemp("", "skein")
	check(err)
	defer os.RemoveAll(dir)
	node := openWithOrders(jms.Config{Dir: dir}, "tea")
	defer node.Close()

	disk := node.Stats().Disk
	fmt.Println(disk.RoomBytes, "more bytes fit; the disk has synced", disk.Syncs.Count, "times")
	for _, bucket := range disk.Syncs.Buckets {
		fmt.Println(bucket.Count, "syncs took at most", bucket.Seconds, "seconds")
	}
}

func ExampleAdmin_Inspect() {
	ctx := context.Background()
	node := openWithOrders(jms.Config{}, "tea", "cake")
	defer node.Close()
	c, err := node.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{Prefetch: -1})
	check(err)
	_, err = c.Receive(ctx) // and do not acknowledge
	check(err)

	for info, err := range node.Admin(node.ID()).Inspect(ctx, jms.Queue("orders"), jms.InspectConfig{}) {
		check(err)
		fmt.Println(info.Message.ID, info.State)
	}
	// Output:
	// tea held
	// cake ready
}

func ExampleAdmin_Consumers() {
	ctx := context.Background()
	node := openWithOrders(jms.Config{}, "tea")
	defer node.Close()
	c, err := node.Consume(ctx, jms.Queue("orders"), jms.ConsumerConfig{})
	check(err)
	_, err = c.Receive(ctx) // and do not acknowledge
	check(err)

	consumers, err := node.Admin(node.ID()).Consumers(ctx, jms.Queue("orders"))
	check(err)
	for _, info := range consumers {
		fmt.Println("a", info.Protocol, "consumer of", info.Queue, "holds", info.Held[0].ID)
	}
	// Output: a skein consumer of orders holds tea
}

func ExampleAdmin_PurgeSelected() {
	node := openWithOrders(jms.Config{}, "tea", "cake")
	defer node.Close()

	chosen := jms.PurgeConfig{IDs: []string{"cake", "scone"}}
	result, err := node.Admin(node.ID()).PurgeSelected(context.Background(), jms.Queue("orders"), chosen)
	check(err)
	fmt.Println(result.Dropped, result.Missing)
	// Output: 1 [scone]
}

func ExampleAdmin_Move() {
	node := openWithOrders(jms.Config{}, "tea", "cake")
	defer node.Close()
	check(node.DeclareQueue("archive", jms.QueueConfig{}))

	moved, left, err := node.Admin(node.ID()).Move(context.Background(), jms.Queue("orders"), jms.Queue("archive"), jms.MoveConfig{})
	check(err)
	fmt.Println(moved, left)
	// Output: 2 0
}

// A node that is to be switched off hands its messages to another home of the same queue.
func ExampleAdmin_Drain() {
	ctx := context.Background()
	staying := openWithOrders(jms.Config{Bind: "inproc://staying"})
	defer staying.Close()
	leaving := openWithOrders(jms.Config{Peers: staying.Endpoints()}, "tea", "cake")
	defer leaving.Close()
	_, err := leaving.WaitPeer(ctx, "inproc://staying")
	check(err)

	status, err := leaving.Admin(leaving.ID()).Drain(ctx, nil)
	check(err)
	fmt.Println(status.Done, status.Moved)
	// Output: true 2
}

// A node that has no other home to hand its messages to says what holds its drain up.
func ExampleDrainStatus() {
	ctx, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	node := openWithOrders(jms.Config{}, "tea", "cake")
	defer node.Close()

	status, _ := node.Admin(node.ID()).Drain(ctx, func(status jms.DrainStatus) {
		if len(status.Pending) > 0 && status.Pending[0].Reason != "" {
			giveUp() // the node itself keeps draining
		}
	})
	for _, pending := range status.Pending {
		fmt.Printf("%s has %d messages: %s\n", pending.Destination, pending.Messages, pending.Reason)
	}
	// Output: queue:orders has 2 messages: no other linked home has queue:orders: start or link one that has, declare it at one, or consume these
}

// This example needs the other two replicas, so it is not run as a test.
func ExampleAdmin_ReplicaSet() {
	node, err := jms.Open(jms.Config{Dir: "data/a", Replica: "a", Replicas: map[string]string{
		"a": "tcp://127.0.0.1:7401",
		"b": "tcp://127.0.0.1:7402",
		"c": "tcp://127.0.0.1:7403",
	}})
	check(err)
	defer node.Close()

	stats, err := node.Admin(node.ID()).ReplicaSet(context.Background())
	check(err)
	for _, replica := range stats.Replicas {
		fmt.Println(replica.Name, replica.Role, replica.Lag)
	}
}

// This example needs the directory of a replica that is not running, so it is not run as a test.
func ExampleInspectReplica() {
	info, err := jms.InspectReplica(context.Background(), "data/a")
	check(err)
	fmt.Println("replica", info.Replica, "of", info.Replicas, "was last written at", info.LastWrite)
}
