// Command durable compares sends to a durable queue on Skein and on NATS
// JetStream. With --replicated, each has three replicas, and RabbitMQ joins
// them. docs/benchmark-methods.md gives the method.
//
//	go -C bench/peers run ./durable
//	go -C bench/peers run ./durable --replicated
//
// It is apart from the comparison of sockets so that the processes measured
// there do not carry a NATS server.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/bench/internal/child"
	"github.com/skeinmq/skein/bench/internal/durable"
	"github.com/skeinmq/skein/bench/peers/internal/rig"
)

const queueName = "bench"

type options struct {
	Replicated bool          `help:"Compare queues that have three replicas, on RabbitMQ too."`
	RabbitMQ   string        `name:"rabbitmq" placeholder:"PROGRAM" help:"The rabbitmq-server for --replicated (default: the one on PATH)."`
	Rounds     int           `default:"9" help:"Times to run every row on every server."`
	Duration   time.Duration `default:"1s" help:"How long each run sends."`
	Dir        string        `placeholder:"DIR" help:"Where the servers keep their files (default: the temporary directory, which may be in memory)."`
	Write      bool          `help:"Rewrite the manual's table."`
	Docs       string        `default:"../../docs" help:"The manual's directory, for --write."`
}

// A cell is one workload on one server.
type cell struct {
	server   string
	inFlight int
}

// These have next to each other the cells that are compared, as far as can be.
var (
	singleCells     = []cell{{skein, 1}, {natsSync, 1}, {natsSync, 256}, {skein, 256}, {natsUnsynced, 256}}
	replicatedCells = []cell{
		{skein, 1}, {skeinSet, 1}, {natsCluster, 1}, {rabbitCluster, 1},
		{rabbitCluster, 256}, {natsCluster, 256}, {skeinSet, 256}, {skein, 256},
	}
)

// results is what a comparison found.
type results struct {
	rates         map[cell][]float64 // messages a second, round by round
	rabbitVersion string             // empty unless RabbitMQ ran
}

func main() {
	serveIfAsked()
	var o options
	cli := kong.Parse(&o, kong.Name("durable"), kong.Description("Compare Skein's durable queues with NATS JetStream and RabbitMQ."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Stdout, os.Stderr)
	stop()
	cli.FatalIfErrorf(err)
}

func (o options) run(ctx context.Context, stdout, stderr io.Writer) error {
	if o.Rounds < 1 || o.Duration < time.Millisecond || o.Duration > time.Minute {
		return errors.New("--rounds must be at least 1, and --duration from 1ms to 1m")
	}
	if o.Write {
		if err := o.place().Check(); err != nil {
			return err
		}
	}
	cells, err := o.plan(stderr)
	if err != nil {
		return err
	}
	measured, err := o.measure(ctx, cells, stderr)
	if err != nil {
		return err
	}
	report := o.report(measured)
	if _, err := io.WriteString(stdout, report); err != nil || !o.Write {
		return err
	}
	return o.place().Write(report)
}

// plan returns the cells that can be measured, and makes o.RabbitMQ the program to run.
func (o *options) plan(progress io.Writer) (cells []cell, err error) {
	if !o.Replicated {
		if o.RabbitMQ != "" {
			return nil, errors.New("--rabbitmq needs --replicated")
		}
		return singleCells, nil
	}
	if o.RabbitMQ, err = findRabbitMQ(o.RabbitMQ); err != nil {
		return nil, err
	}
	if o.RabbitMQ == "" {
		fmt.Fprintln(progress, "RabbitMQ is left out: put rabbitmq-server on PATH, or name it with --rabbitmq")
		return slices.DeleteFunc(slices.Clone(replicatedCells), func(c cell) bool { return c.server == rabbitCluster }), nil
	}
	fmt.Fprintf(progress, "RabbitMQ is %q\n", o.RabbitMQ)
	return replicatedCells, nil
}

// measure runs one cell at a time: the servers of each have exited before the next starts.
func (o options) measure(ctx context.Context, cells []cell, progress io.Writer) (*results, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	found, order := &results{rates: map[cell][]float64{}}, slices.Clone(cells)
	for round := range o.Rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, o.Rounds)
		for _, c := range order {
			runtime.GC() // no run should pay for the garbage of the one before
			res, err := o.measureCell(ctx, self, c, found)
			if err != nil {
				return nil, fmt.Errorf("%s, %d in flight: %w", c.server, c.inFlight, err)
			}
			found.rates[c] = append(found.rates[c], float64(res.Messages)/res.Send.Seconds())
		}
		slices.Reverse(order)
	}
	return found, nil
}

func (o options) measureCell(ctx context.Context, self string, c cell, found *results) (durable.Result, error) {
	w := durable.Workload{InFlight: c.inFlight, Duration: o.Duration}
	system := durable.System{Command: []string{self, serveArgument, c.server}}
	switch c.server {
	case skein:
		system.Dial = durable.Dial
	case skeinSet:
		system.Dial = dialSkeinSet
	case natsSync, natsUnsynced:
		system.Dial = dialJetStream
	case natsCluster:
		system.Dial = dialJetStreamCluster
	case rabbitCluster:
		return o.measureRabbitMQ(ctx, self, w, found)
	}
	return system.Measure(ctx, o.Dir, w)
}

// measureRabbitMQ runs w on new nodes, and notes their version in found. They may take longer
// to start than [durable.System.Measure] allows, so they are started first, and Measure is
// given a server that does nothing.
func (o options) measureRabbitMQ(ctx context.Context, self string, w durable.Workload, found *results) (res durable.Result, err error) {
	dir, err := os.MkdirTemp(o.Dir, "skein-bench-")
	if err != nil {
		return res, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	running, stop := context.WithCancel(ctx)
	defer stop()
	g, bound := rig.NewGroup(running), make(chan string, 1)
	g.Start("RabbitMQ", func() error {
		return child.Run(g.Context, []string{self, serveArgument, rabbitCluster, o.RabbitMQ, dir}, func(addr string) { bound <- addr })
	})
	select {
	case <-g.Context.Done():
		return res, cmp.Or(g.Wait(), ctx.Err())
	case addr := <-bound:
		dial := func(ctx context.Context, _ string) (durable.Queue, error) {
			q, err := dialRabbitMQ(ctx, addr)
			if err != nil {
				return nil, err
			}
			found.rabbitVersion = rig.RabbitMQVersion(q.conn.Properties)
			return q, nil
		}
		res, err = durable.System{Command: []string{self, serveArgument, idle}, Dial: dial}.Measure(g.Context, dir, w)
		stop()
		return res, errors.Join(err, g.Wait())
	}
}
