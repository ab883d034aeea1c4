// Command peers runs the same workloads on Skein, libzmq, go-zeromq and raw
// TCP, its typed calls beside gRPC, drpc and NATS, and its objects beside
// protobuf. docs/benchmark-methods.md gives the method.
//
//	go -C bench/peers run .
//
// It is a module of its own, so that Skein's users do not inherit what it
// needs. It imports only Skein's public packages.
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

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

type options struct {
	Rounds    int           `default:"7" help:"Times to run every row on every library."`
	Duration  time.Duration `default:"400ms" help:"About how long each run lasts."`
	Rows      []string      `default:"*" help:"Rows to run, as names or patterns such as 'push-*'."`
	Libraries []string      `default:"*" help:"Libraries to run: skein, libzmq, go-zeromq, raw-tcp, protobuf, grpc, drpc, nats."`
	Profile   string        `placeholder:"DIR" help:"Write a CPU profile of each Skein process into DIR."`
	Write     bool          `help:"Rewrite the manual's figures and chart."`
	Docs      string        `default:"../../docs" help:"The manual's directory, for --write."`
}

func main() {
	driver.Main()
	var o options
	cli := kong.Parse(&o, kong.Name("peers"), kong.Description("Compare Skein with libzmq, go-zeromq, raw TCP, protobuf, gRPC, drpc and NATS."))
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	cli.FatalIfErrorf(err)
}

func (o options) run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	if err := o.check(); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "skein-peers")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	c, err := o.prepare(ctx, dir, stderr)
	if err != nil {
		return err
	}
	err = c.measure(ctx, stderr)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	fmt.Fprint(stdout, c.conditions(args), c.tables(everyRow))
	if err != nil || !o.Write {
		return err
	}
	return c.writeManual(o.Docs, c.conditions(args))
}

// check finds now what would otherwise fail after minutes of measuring.
func (o options) check() error {
	if o.Rounds < 1 {
		return errors.New("--rounds must be at least 1")
	}
	if o.Duration < time.Millisecond || o.Duration > time.Minute {
		return errors.New("--duration must be from 1ms to 1m")
	}
	if o.Write {
		if o.Profile != "" {
			return errors.New("profiling slows Skein alone: use --write without --profile")
		}
		return checkManual(o.Docs)
	}
	if o.Profile != "" {
		return os.MkdirAll(o.Profile, 0o755)
	}
	return nil
}

// prepare leaves out, with a note, whatever this machine cannot run.
func (o options) prepare(ctx context.Context, dir string, notes io.Writer) (*comparison, error) {
	chosenRows, rowErr := choose("--rows", o.Rows, rows, func(r row) string { return r.name })
	chosen, libErr := choose("--libraries", o.Libraries, libraries, func(l library) string { return l.name })
	if err := errors.Join(rowErr, libErr); err != nil {
		return nil, err
	}
	c := &comparison{
		rows: withBaselines(chosenRows), launchers: map[string]launcher{},
		rounds: o.Rounds, duration: o.Duration, profiles: o.Profile,
	}
	pinned := func(r row) bool { return r.OneCore }
	pin, err := pinCommand(ctx)
	if err != nil && slices.ContainsFunc(c.rows, pinned) {
		fmt.Fprintf(notes, "skipping the rows on one core: %v\n", err)
		c.rows = slices.DeleteFunc(c.rows, pinned)
	}
	for _, lib := range chosen {
		p, err := lib.prepare(ctx, dir)
		if err != nil {
			fmt.Fprintf(notes, "skipping %s: %v\n", lib.name, err)
			continue
		}
		c.libraries = append(c.libraries, lib)
		c.launchers[lib.name] = launcher{p, pin}
	}
	if len(c.plan()) == 0 {
		return nil, errors.New("none of these libraries can run these rows: change --rows or --libraries")
	}
	return c, nil
}
