package discovery_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return value
}

// The shop knows one member's address, and finds the home of its queue.
func ExampleJoin() {
	kitchen := must(jms.Open(jms.Config{Bind: "tcp://127.0.0.1:*", Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"orders": {}}}}))
	defer kitchen.Close()
	seed := must(discovery.Join(discovery.Config{Bind: "127.0.0.1:*", Node: kitchen}))
	defer seed.Close()

	shop := must(jms.Open(jms.Config{}))
	defer shop.Close()
	group := must(discovery.Join(discovery.Config{Bind: "127.0.0.1:*", Seeds: []string{seed.Address()}, Node: shop}))
	defer group.Close()

	fmt.Println(shop.Send(context.Background(), jms.Queue("orders"), codec.Text("two teas")))
	// Output: <nil>
}

func ExampleGroup_Watch() {
	ann := must(discovery.Join(discovery.Config{Name: "ann", Bind: "127.0.0.1:*"}))
	defer ann.Close()
	bob := must(discovery.Join(discovery.Config{Name: "bob", Bind: "127.0.0.1:*", Seeds: []string{ann.Address()}, Status: "at lunch"}))
	defer bob.Close()

	for event := range ann.Watch(context.Background()) {
		if event.Member.Name == "bob" {
			fmt.Println("bob", event.Kind, event.Member.Status)
			break
		}
	}
	// Output: bob arrived at lunch
}

func ExampleGroup_Stats() {
	group := must(discovery.Join(discovery.Config{Name: "ann", Bind: "127.0.0.1:*"}))
	defer group.Close()

	stats := group.Stats()
	fmt.Println("alive:", stats.Alive)
	for _, failure := range stats.Failed {
		fmt.Println(failure.Member.Name, "failed at", failure.Since)
	}
	// Output: alive: [ann]
}

// An administrator can ask any node that has discovery for the members of its gossip group.
func Example_listingMembers() {
	node := must(jms.Open(jms.Config{}))
	defer node.Close()
	group := must(discovery.Join(discovery.Config{Name: "ann", Bind: "127.0.0.1:*", Node: node}))
	defer group.Close()

	for _, member := range must(node.Admin(node.ID()).Members(context.Background())) {
		fmt.Println(member.Name, member.State, member.Self)
	}
	// Output: ann alive true
}

func ExampleGroup_Follow() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	worker := must(discovery.Join(discovery.Config{Bind: "127.0.0.1:*"}))
	defer worker.Close()
	pull := pattern.NewPull(socket.Config{})
	defer pull.Close()
	if err := worker.Offer("resize", must(pull.Bind("tcp://127.0.0.1:*"))); err != nil {
		log.Panic(err)
	}

	client := must(discovery.Join(discovery.Config{Bind: "127.0.0.1:*", Seeds: []string{worker.Address()}}))
	defer client.Close()
	push := pattern.NewPush(socket.Config{})
	defer push.Close()
	go func() { _ = client.Follow(ctx, "resize", push) }()

	if err := push.Send(ctx, []byte("cat.png")); err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s\n", must(pull.Recv(ctx)).Frames[0])
	// Output: cat.png
}
