package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/bench"
)

type benchCommand struct {
	Patterns    []string      `group:"Workload" aliases:"pattern" placeholder:"NAME" help:"Any of push-pull, pub-sub, dealer-router, req-rep, rpc, durable (default: all)."`
	Transports  []string      `group:"Workload" aliases:"transport" placeholder:"NAME" help:"Any of tcp, ipc, inproc (default: all)."`
	Sizes       []byteSize    `group:"Workload" aliases:"size" placeholder:"SIZE" help:"Payload sizes, from 8 to 16MiB (default: 64,1KiB,64KiB)."`
	Envelopes   envelopeModes `group:"Workload" placeholder:"off|on|both" help:"Send plain frames, envelopes, or first one and then the other (default: both)."`
	Duration    time.Duration `group:"Workload" xor:"length" placeholder:"TIME" help:"Time for each row, such as 3s (default: the socket rows share 20s)."`
	Count       int64         `group:"Workload" xor:"length" placeholder:"N" help:"Messages for each row, in place of a duration."`
	Subscribers int           `group:"Workload" placeholder:"N" help:"SUB sockets in pub-sub (default: 4)."`
	InFlight    int           `group:"Workload" placeholder:"N" help:"Unanswered requests in dealer-router (default: 64)."`
	Callers     int           `group:"Workload" placeholder:"N" help:"Goroutines that make typed calls in rpc (default: 64)."`
	Dir         string        `group:"Workload" type:"existingdir" placeholder:"DIR" help:"Where the durable rows keep their files (default: the temporary directory, which may be in memory)."`

	Bind     string `group:"Two hosts" placeholder:"ENDPOINT" help:"Be the server, until interrupted. It admits any client."`
	DataPort uint16 `group:"Two hosts" placeholder:"PORT" help:"With --bind: the second port, for the measured messages (default: any free one)."`
	Connect  string `group:"Two hosts" placeholder:"ENDPOINT" help:"Measure against the server there."`

	JSON  bool   `help:"Print JSON in place of the table."`
	Child bool   `hidden:"" help:"With --bind: log nothing, and exit when standard input ends."`
	Home  string `hidden:"" help:"Be the home of the durable rows, in this directory, until standard input ends."`
}

// Help follows the summary in --help.
func (*benchCommand) Help() string {
	return `Runs one row for each combination of pattern, transport, size and envelope, and three on a durable queue, in about 25 seconds unless a flag says otherwise. Rows over tcp and ipc use two processes. Every message is checked, and one that is lost, repeated or corrupt fails the run.

Examples:

	skein bench
	skein bench --patterns push-pull --sizes 64,1KiB --duration 3s
	skein bench --transports tcp --envelopes off --json
	skein bench --patterns rpc --callers 1
	skein bench --patterns durable --dir /var/tmp

Between two hosts:

	skein bench --bind 'tcp://*:5555'
	skein bench --connect tcp://server:5555`
}

// Validate refuses flags that would otherwise be ignored without a word.
func (c *benchCommand) Validate(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		flag := step.Flag
		if flag == nil || flag.Name == "help" {
			continue
		}
		forServer := slices.Contains([]string{"bind", "data-port", "child"}, flag.Name)
		switch {
		case !flag.IsBool() && flag.Target.IsZero():
			return fmt.Errorf("--%s cannot be zero or empty: leave it out for the default", flag.Name)
		case forServer && c.Bind == "":
			return fmt.Errorf("--%s needs --bind", flag.Name)
		case !forServer && c.Bind != "":
			return fmt.Errorf("--%s is for the client, not for --bind", flag.Name)
		}
	}
	return nil
}

// Run measures, or serves if given --bind.
func (c *benchCommand) Run(ctx context.Context, std *streams) error {
	if c.Bind != "" {
		return c.serve(ctx, std)
	}
	if c.Home != "" {
		return bench.ServeHome(whileOpen(ctx, std.in), c.Home, func(addr string) { fmt.Fprintln(std.out, addr) })
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	progress := newProgress(std.err)
	cfg := bench.Config{
		Patterns: c.Patterns, Transports: c.Transports, Envelopes: c.Envelopes,
		Duration: c.Duration, Count: c.Count, Subscribers: c.Subscribers, InFlight: c.InFlight, Callers: c.Callers,
		Connect: c.Connect, Command: []string{self, "bench", "--child", "--bind"},
		Dir: c.Dir, HomeCommand: []string{self, "bench", "--home"},
		Progress: progress.show,
	}
	for _, size := range c.Sizes {
		cfg.Sizes = append(cfg.Sizes, int(size))
	}

	report, err := bench.Run(ctx, cfg)
	progress.clear()
	switch {
	case report == nil:
		return err
	case c.JSON:
		return cmp.Or(err, report.WriteJSON(std.out))
	}
	return cmp.Or(err, report.WriteTable(std.out))
}

func (c *benchCommand) serve(ctx context.Context, std *streams) error {
	log := slog.New(slog.NewTextHandler(std.err, nil))
	if c.Child {
		log = slog.New(slog.DiscardHandler)
		ctx = whileOpen(ctx, std.in)
	}
	return bench.Serve(ctx, bench.ServerConfig{
		Bind: c.Bind, DataPort: c.DataPort, Logger: log,
		Ready: func(addr string) {
			fmt.Fprintln(std.out, addr)
			log.Info("serving any client until interrupted", "address", addr)
		},
	})
}

// whileOpen returns a context that ends when in ends. A child process uses it to stop when
// its parent has gone.
func whileOpen(ctx context.Context, in io.Reader) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		_, _ = io.Copy(io.Discard, in) // however it ends, the parent has gone
		cancel()
	}()
	return ctx
}

// envelopeModes is the value of --envelopes, as bench.Config takes it.
type envelopeModes []bool

// UnmarshalText implements [encoding.TextUnmarshaler].
func (m *envelopeModes) UnmarshalText(text []byte) error {
	switch strings.ToLower(strings.TrimSpace(string(text))) {
	case "off":
		*m = envelopeModes{false}
	case "on":
		*m = envelopeModes{true}
	case "both":
		*m = envelopeModes{false, true}
	default:
		return errors.New("choose off, on or both")
	}
	return nil
}

// progress rewrites one line on a terminal. On any other output it writes a line for each
// row.
type progress struct {
	w        io.Writer
	terminal bool
	width    int // of the line on the terminal
}

func newProgress(w io.Writer) *progress {
	return &progress{w: w, terminal: isTerminal(w)}
}

func (p *progress) show(row, rows int, name string) {
	line := fmt.Sprintf("[%d/%d] %s", row, rows, name)
	if !p.terminal {
		fmt.Fprintln(p.w, line)
		return
	}
	p.width = max(p.width, len(line))
	fmt.Fprintf(p.w, "\r%-*s", p.width, line)
}

func (p *progress) clear() {
	if p.width > 0 {
		fmt.Fprintf(p.w, "\r%*s\r", p.width+len("^C"), "")
	}
}
