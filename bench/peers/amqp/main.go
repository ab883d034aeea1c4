// Command amqp gives one AMQP client, amqp091-go, the same work on a Skein node and on
// RabbitMQ. It needs Linux, for the servers' CPU time. docs/benchmark-methods.md gives the method.
//
//	go -C bench/peers run ./amqp --rabbitmq /var/tmp/rabbitmq/bin/rabbitmq-server
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/bench/peers/internal/figures"
	"github.com/skeinmq/skein/bench/peers/internal/rig"
	"github.com/skeinmq/skein/internal/rabbitmq"
)

type options struct {
	RabbitMQ string        `name:"rabbitmq" placeholder:"PROGRAM" help:"The rabbitmq-server (default: the one on PATH)."`
	Skein    string        `placeholder:"PROGRAM" help:"The skein command (default: one built from this checkout)."`
	Rounds   int           `default:"3" help:"Times to run every row on both servers."`
	Duration time.Duration `default:"1s" help:"How long each run publishes."`
	Idle     int           `default:"1000" help:"How many idle connections to measure the node's memory with."`
	Dir      string        `placeholder:"DIR" help:"Where the servers keep their files (default: the temporary directory, which may be in memory)."`
	Write    bool          `help:"Rewrite the manual's tables."`
	Docs     string        `default:"../../docs" help:"The manual's directory, for --write."`
}

func main() {
	var o options
	cli := kong.Parse(&o, kong.Name("amqp"), kong.Description("Compare a node's AMQP listener with RabbitMQ."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := o.run(ctx, os.Stdout, os.Stderr)
	stop()
	cli.FatalIfErrorf(err)
}

func (o options) run(ctx context.Context, stdout, progress io.Writer) (err error) {
	if o.Rounds < 1 || o.Idle < 1 || o.Duration < time.Millisecond || o.Duration > time.Minute {
		return errors.New("--rounds and --idle must be at least 1, and --duration from 1ms to 1m")
	}
	place := figures.Place{Docs: o.Docs, Name: "amqp"}
	if o.Write {
		if err := place.Check(); err != nil {
			return err
		}
	}
	if o.RabbitMQ, err = rabbitmq.Find(o.RabbitMQ); err != nil {
		return fmt.Errorf("put rabbitmq-server on PATH, or name it with --rabbitmq: %w", err)
	}
	dir, err := os.MkdirTemp(o.Dir, "skein-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	running, stop := context.WithCancel(ctx)
	g := rig.NewGroup(running)
	found, err := o.measure(g, dir, progress)
	if g.Context.Err() != nil {
		err = context.Cause(g.Context) // a server's end explains its client's error
	}
	stop()
	if err := errors.Join(err, g.Wait()); err != nil {
		return err
	}
	report := o.report(found)
	if _, err := io.WriteString(stdout, report); err != nil || !o.Write {
		return err
	}
	return place.Write(report)
}

// measure keeps both servers running, so that the runs that are compared follow each other
// closely. Each run leaves its server quiet.
func (o options) measure(g *rig.Group, dir string, progress io.Writer) (*results, error) {
	ctx, found := g.Context, &results{samples: map[cell][]sample{}}
	fmt.Fprintf(progress, "starting a node, and RabbitMQ from %q\n", o.RabbitMQ)
	node, err := startNode(g, o.Skein, dir)
	if err != nil {
		return nil, err
	}
	if found.fresh, found.idle, err = node.memoryWithIdle(ctx, o.Idle); err != nil {
		return nil, fmt.Errorf("%d idle connections: %w", o.Idle, err)
	}
	peer, err := startRabbitMQ(g, o.RabbitMQ, dir)
	if err != nil {
		return nil, err
	}
	if found.rabbitVersion, err = peer.version(ctx); err != nil {
		return nil, err
	}

	order := []*server{node, peer}
	for round := range 1 + o.Rounds {
		duration, into := o.Duration, found
		if round == 0 {
			fmt.Fprintln(progress, "warming up")
			duration, into = duration/4, &results{samples: map[cell][]sample{}}
		} else {
			fmt.Fprintf(progress, "round %d of %d\n", round, o.Rounds)
		}
		for _, w := range workloads {
			for _, s := range order {
				if err := w.run(ctx, s, duration, into); err != nil {
					return nil, fmt.Errorf("%s, %+v: %w", s.name, w, err)
				}
			}
		}
		slices.Reverse(order)
	}
	return found, nil
}
