// Feed keeps a board of prices right, though it joins late and its publisher restarts.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/skeinmq/skein/pattern/feed"
)

// Prices is in cents. Publishers and subscribers share the declaration.
var Prices = feed.Feed[int]{Name: "prices"}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	morning := Prices.NewPublisher(feed.Config{})
	defer morning.Close()
	addr, err := open(ctx, morning, "tcp://127.0.0.1:*", map[string]int{"metal.gold": 220_000, "metal.tin": 90, "grain.rye": 20})
	if err != nil {
		return err
	}

	// The subscriber comes after those prices were set, and still gets them.
	screen, board := Prices.NewSubscriber(feed.Config{}), map[string]int{}
	defer screen.Close()
	if err := errors.Join(screen.Subscribe("metal."), screen.Connect(addr)); err != nil {
		return err
	}
	if err := catchUp(ctx, screen, board); err != nil {
		return err
	}

	// The next publisher has another price for gold, and no tin.
	if err := morning.Shutdown(ctx); err != nil {
		return err
	}
	evening := Prices.NewPublisher(feed.Config{})
	defer evening.Close()
	if _, err := open(ctx, evening, addr, map[string]int{"metal.gold": 221_000}); err != nil {
		return err
	}
	return catchUp(ctx, screen, board)
}

// open sets the prices before it binds, so that no subscriber sees a part of them.
func open(ctx context.Context, p *feed.Publisher[int], endpoint string, prices map[string]int) (string, error) {
	for topic, price := range prices {
		if err := p.Set(ctx, topic, price); err != nil {
			return "", err
		}
	}
	return p.Bind(endpoint)
}

// catchUp applies updates to the board until that is complete.
func catchUp(ctx context.Context, s *feed.Subscriber[int], board map[string]int) error {
	for {
		u, err := s.Recv(ctx)
		if err != nil {
			return err
		}
		switch u.Kind {
		case feed.Set:
			board[u.Topic] = u.Value
		case feed.Deleted:
			delete(board, u.Topic)
		case feed.Gap:
			fmt.Println("stale:", u.Cause)
		case feed.Synced:
			fmt.Println("live:", board)
			return nil
		}
	}
}
