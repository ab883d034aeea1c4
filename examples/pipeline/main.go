// Pipeline spreads jobs over three workers, and gathers their results.
//
//	PUSH -> (PULL worker PUSH) x 3 -> PULL
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

const workers = 3

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	jobs, results := pattern.NewPush(socket.Config{}), pattern.NewPull(socket.Config{})
	defer jobs.Close()
	defer results.Close()
	jobsAddr, err := jobs.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}
	resultsAddr, err := results.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}

	// The workers stop when run returns, and one that fails stops everything.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	for range workers {
		go func() { stop(work(ctx, jobsAddr, resultsAddr)) }()
	}

	// Without this wait, the first worker to connect could get every job.
	if err := jobs.WaitPeers(ctx, workers); err != nil {
		return err
	}
	words := strings.Fields("alpaca cotton flax mohair silk wool")
	for _, word := range words {
		if err := jobs.Send(ctx, []byte(word)); err != nil {
			return err
		}
	}

	var done []string
	for range words {
		msg, err := results.Recv(ctx)
		if err != nil {
			return err
		}
		done = append(done, string(msg.Frames[0]))
	}
	slices.Sort(done) // workers finish in any order
	fmt.Println(strings.Join(done, " "))
	return nil
}

func work(ctx context.Context, jobsAddr, resultsAddr string) error {
	in, out := pattern.NewPull(socket.Config{}), pattern.NewPush(socket.Config{})
	defer in.Close()
	defer out.Close()
	if err := in.Connect(jobsAddr); err != nil {
		return err
	}
	if err := out.Connect(resultsAddr); err != nil {
		return err
	}
	for {
		job, err := in.Recv(ctx)
		if err != nil {
			return err
		}
		if err := out.Send(ctx, bytes.ToUpper(job.Frames[0])); err != nil {
			return err
		}
	}
}
