package feed_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/skeinmq/skein/pattern/feed"
	"github.com/skeinmq/skein/socket"
)

func must(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		log.Fatal(err)
	}
}

// A subscriber that joins late gets the current values, and then the updates.
func ExampleFeed() {
	ctx := context.Background()
	prices := feed.Feed[float64]{Name: "prices"}

	publisher := prices.NewPublisher(feed.Config{})
	defer publisher.Close()
	addr, err := publisher.Bind("tcp://127.0.0.1:*")
	must(err, publisher.Set(ctx, "gold", 2200), publisher.Set(ctx, "gold", 2210.5))

	subscriber := prices.NewSubscriber(feed.Config{})
	defer subscriber.Close()
	must(subscriber.Subscribe(""), subscriber.Connect(addr))
	for u, err := range subscriber.Updates(ctx) {
		must(err)
		switch u.Kind {
		case feed.Set:
			fmt.Println(u.Topic, "is", u.Value)
		case feed.Synced:
			fmt.Println("that is all")
			must(publisher.Delete(ctx, "gold"))
		case feed.Gap:
			fmt.Println("stale:", u.Cause)
		case feed.Deleted:
			fmt.Println(u.Topic, "is gone")
			return
		}
	}
	// Output:
	// gold is 2210.5
	// that is all
	// gold is gone
}

// Past a limit, a publisher refuses the update and keeps what it has.
func ExamplePublisher() {
	ctx := context.Background()
	publisher := feed.Feed[bool]{Name: "lights"}.NewPublisher(feed.Config{MaxTopics: 1})
	defer publisher.Close()
	must(publisher.Set(ctx, "hall", true))

	err := publisher.Set(ctx, "attic", true)
	fmt.Println(errors.Is(err, socket.ErrLimit), err)
	// Output: true over a limit: the feed has its 1 topics of MaxTopics
}

// A subscriber is told when it can no longer trust its copy.
func ExampleSubscriber() {
	ctx := context.Background()
	lights := feed.Feed[bool]{Name: "lights"}
	publisher := lights.NewPublisher(feed.Config{})
	addr, err := publisher.Bind("inproc://*")
	subscriber := lights.NewSubscriber(feed.Config{})
	defer subscriber.Close()
	must(err, subscriber.Subscribe(""), subscriber.Connect(addr))

	u, err := subscriber.Recv(ctx)
	fmt.Println(u.Kind)
	must(err, publisher.Close())
	u, err = subscriber.Recv(ctx)
	fmt.Println(u.Kind, errors.Is(u.Cause, feed.ErrDisconnected))
	must(err)
	// Output:
	// synced
	// gap true
}

// A value that does not decode is an error for its topic alone, and Recv may be called again.
func ExampleValueError() {
	ctx := context.Background()
	publisher := feed.Feed[string]{Name: "lights"}.NewPublisher(feed.Config{})
	defer publisher.Close()
	addr, err := publisher.Bind("inproc://*")
	must(err, publisher.Set(ctx, "hall", "dim"))

	subscriber := feed.Feed[bool]{Name: "lights"}.NewSubscriber(feed.Config{})
	defer subscriber.Close()
	must(subscriber.Subscribe(""), subscriber.Connect(addr))
	_, err = subscriber.Recv(ctx)
	if bad, ok := errors.AsType[*feed.ValueError](err); ok {
		fmt.Println("skipped", bad.Topic)
	}
	// Output: skipped hall
}
