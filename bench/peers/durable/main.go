// Command durable compares sends to a durable queue on Skein and on NATS
// JetStream. docs/benchmarks.md gives the method.
//
//	go -C bench/peers run ./durable
//
// It is apart from the comparison of sockets so that the processes measured
// there do not carry a NATS server.
package main

import (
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

	"github.com/skeinmq/skein/bench/internal/durable"
)

// The servers, by the names that a second process is started with.
const (
	skein        = "skein"
	natsSync     = "jetstream-sync"
	natsUnsynced = "jetstream-default"

	serveArgument = "serve"
)

type options struct {
	Rounds   int           `default:"9" help:"Times to run every row on every server."`
	Duration time.Duration `default:"1s" help:"How long each run sends."`
	Dir      string        `placeholder:"DIR" help:"Where the servers keep their files (default: the temporary directory, which may be in memory)."`
	Write    bool          `help:"Rewrite the manual's table."`
	Docs     string        `default:"../../docs" help:"The manual's directory, for --write."`
}

// A cell is one workload on one server.
type cell struct {
	server   string
	inFlight int
}

// cells has next to each other those that are compared.
var cells = []cell{{skein, 1}, {natsSync, 1}, {natsSync, 256}, {skein, 256}, {natsUnsynced, 256}}

func main() {
	serveIfAsked()
	var o options
	cli := kong.Parse(&o, kong.Name("durable"), kong.Description("Compare Skein's durable queues with NATS JetStream."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Stdout, os.Stderr)
	stop()
	cli.FatalIfErrorf(err)
}

// serveIfAsked does not return in a second process, which serves until its
// standard input ends.
func serveIfAsked() {
	if len(os.Args) != 4 || os.Args[1] != serveArgument {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // however it ends, the parent has gone
		cancel()
	}()
	name, dir, ready := os.Args[2], os.Args[3], func(addr string) { fmt.Println(addr) }
	var err error
	if name == skein {
		err = durable.Serve(ctx, dir, ready)
	} else {
		err = serveJetStream(ctx, dir, name == natsSync, ready)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func (o options) run(ctx context.Context, stdout, stderr io.Writer) error {
	if o.Rounds < 1 || o.Duration < time.Millisecond || o.Duration > time.Minute {
		return errors.New("--rounds must be at least 1, and --duration from 1ms to 1m")
	}
	if o.Write {
		if _, err := pageWith(o.page(), ""); err != nil {
			return err
		}
	}
	measured, err := o.measure(ctx, stderr)
	if err != nil {
		return err
	}
	report := o.report(measured)
	if _, err := io.WriteString(stdout, report); err != nil || !o.Write {
		return err
	}
	page, err := pageWith(o.page(), report)
	if err != nil {
		return err
	}
	return os.WriteFile(o.page(), []byte(page), 0o644)
}

// measure returns each cell's messages a second, round by round.
func (o options) measure(ctx context.Context, progress io.Writer) (map[cell][]float64, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	rates, order := map[cell][]float64{}, slices.Clone(cells)
	for round := range o.Rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, o.Rounds)
		for _, c := range order {
			system := durable.System{Command: []string{self, serveArgument, c.server}, Dial: dialJetStream}
			if c.server == skein {
				system.Dial = durable.Dial
			}
			runtime.GC() // no run should pay for the garbage of the one before
			res, err := system.Measure(ctx, o.Dir, durable.Workload{InFlight: c.inFlight, Duration: o.Duration})
			if err != nil {
				return nil, fmt.Errorf("%s, %d in flight: %w", c.server, c.inFlight, err)
			}
			rates[c] = append(rates[c], float64(res.Messages)/res.Send.Seconds())
		}
		slices.Reverse(order)
	}
	return rates, nil
}
