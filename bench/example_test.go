package bench_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/skeinmq/skein/bench"
)

func ExampleConfig() {
	_, err := bench.Run(context.Background(), bench.Config{
		Patterns:   []string{"push-pull"},
		Transports: []string{"inproc"},
		Sizes:      []int{1024},
		Count:      1000,
		Progress:   func(row, rows int, name string) { fmt.Printf("%d of %d: %s\n", row, rows, name) },
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// 1 of 2: push-pull inproc 1 KiB
	// 2 of 2: push-pull inproc 1 KiB envelope
}

func ExampleReport() {
	report, err := bench.Run(context.Background(), bench.Config{
		Patterns: []string{"pub-sub"}, Transports: []string{"inproc"}, Subscribers: 3, Count: 100,
	})
	if err != nil {
		log.Fatal(err)
	}
	var buf bytes.Buffer
	if err := report.WriteJSON(&buf); err != nil {
		log.Fatal(err)
	}
	var figures struct{ Rows []struct{ Messages int } }
	if err := json.Unmarshal(buf.Bytes(), &figures); err != nil {
		log.Fatal(err)
	}
	fmt.Println(figures.Rows[0].Messages, "deliveries")
	// Output: 300 deliveries
}

func ExampleServerConfig() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	// The client would usually be on another host.
	client := func(addr string) {
		defer stop()
		_, err := bench.Run(ctx, bench.Config{Connect: addr, Patterns: []string{"req-rep"}, Count: 10})
		fmt.Println("client:", err)
	}
	err := bench.Serve(ctx, bench.ServerConfig{
		Bind:  "tcp://127.0.0.1:*",
		Ready: func(addr string) { go client(addr) },
	})
	fmt.Println("server:", err)
	// Output:
	// client: <nil>
	// server: <nil>
}
