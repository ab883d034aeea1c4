// Skein is the command-line tool of the Skein messaging library.
//
// Data goes to standard output, and everything else to standard error. A
// failure exits non-zero with one line that names the cause. Run
// "skein --help" for the commands, each of which has a file of its own here.
//
// It uses only Skein's public packages.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

// Exit statuses.
const (
	exitOK          = 0
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 130
)

// commands lists the subcommands. Each has a Run(context.Context, *streams).
type commands struct {
	Bench benchCommand `cmd:"" help:"Measure throughput and round-trip time."`
}

// streams are a command's standard input, output and error.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run runs a command line, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	helped := false
	parser := kong.Must(&commands{},
		kong.Name("skein"),
		kong.Description("Brokerless messaging that speaks ZeroMQ's protocol."),
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)
	command, err := parser.Parse(args)
	if helped {
		return exitOK
	}
	if err != nil {
		printError(stderr, fmt.Errorf("%w (see --help)", err))
		return exitUsage
	}
	if err := command.Run(&streams{in: stdin, out: stdout, err: stderr}); err != nil {
		if ctx.Err() != nil {
			printError(stderr, errors.New("interrupted"))
			return exitInterrupted
		}
		printError(stderr, err)
		return exitFailure
	}
	return exitOK
}

// printError writes err as one line. It may quote a peer, so whatever a
// terminal would act on is escaped.
func printError(w io.Writer, err error) {
	var line strings.Builder
	for _, r := range err.Error() {
		if strconv.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	fmt.Fprintf(w, "skein: %s\n", &line)
}
