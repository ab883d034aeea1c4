// Pricefeed publishes far more quotes than its subscriber has time for. With
// KeepLatest the subscriber skips the stale ones, and counts them.
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"slices"
	"strconv"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

const ticks = 10_000

var opening = map[string]int{"gold": 220_000, "platinum": 90_000, "silver": 2_600}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	// On the publisher, KeepLatest handles a slow network: even when a queue is full, each
	// symbol's newest price is kept.
	feed := pattern.NewPub(socket.Config{Overflow: socket.KeepLatest})
	defer feed.Close()
	addr, err := feed.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}

	// On the subscriber, KeepLatest handles a slow program, like this one, which reads
	// nothing until the market has closed.
	screen := pattern.NewSub(socket.Config{Overflow: socket.KeepLatest})
	defer screen.Close()
	if err := screen.Subscribe(""); err != nil {
		return err
	}
	if err := screen.Connect(addr); err != nil {
		return err
	}
	if err := trade(ctx, feed); err != nil {
		return err
	}

	var board []string
	for range opening {
		quote, err := screen.Recv(ctx)
		if err != nil {
			return err
		}
		board = append(board, fmt.Sprintf("%s %s", quote.Frames[0], quote.Frames[1]))
	}
	slices.Sort(board) // order holds only within a topic
	for _, line := range board {
		fmt.Println(line)
	}
	fmt.Println("stale quotes skipped:", feed.Stats().Out.Dropped.Replaced+screen.Stats().In.Dropped.Replaced)
	return nil
}

// trade publishes a day's quotes, and returns once the subscriber has them.
func trade(ctx context.Context, feed *pattern.Pub) error {
	if err := feed.WaitSubscriber(ctx, "gold"); err != nil {
		return err
	}
	prices := maps.Clone(opening)
	for range ticks {
		for symbol := range prices {
			prices[symbol]++
			// The first frame is the topic, of which only the latest is kept.
			if err := feed.Send(ctx, []byte(symbol), []byte(strconv.Itoa(prices[symbol]))); err != nil {
				return err
			}
		}
	}
	return feed.Shutdown(ctx)
}
