// Skein is the command-line tool of the Skein messaging library.
//
// Data goes to standard output, and everything else to standard error. A
// failure exits non-zero with one line that names the cause. Run
// "skein --help" for the commands, each of which has a file of its own here.
//
// It reaches sockets and nodes only through Skein's public packages.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/alecthomas/kong"
	"golang.org/x/term"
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
	Send        sendCommand        `cmd:"" help:"Send each line of standard input as a message."`
	Recv        recvCommand        `cmd:"" help:"Print each message received as a line."`
	Request     requestCommand     `cmd:"" help:"Send a request, and print the reply."`
	Reply       replyCommand       `cmd:"" help:"Answer requests."`
	Call        callCommand        `cmd:"" help:"Call a method of an rpc server with JSON, or list its methods."`
	Proxy       proxyCommand       `cmd:"" help:"Pass messages between two sockets."`
	Node        nodeCommand        `cmd:"" help:"Be a home of queues and topics."`
	Put         putCommand         `cmd:"" help:"Store each line of standard input in a queue, topic or exchange."`
	Get         getCommand         `cmd:"" help:"Print messages of a queue or topic, and acknowledge them."`
	Browse      browseCommand      `cmd:"" help:"Print the messages of a queue, and leave them there."`
	Unsubscribe unsubscribeCommand `cmd:"" help:"Delete a durable subscription, and its messages."`
	Admin       adminCommand       `cmd:"" help:"List, change and repair what a node holds, running or stopped."`
	Restore     restoreCommand     `cmd:"" help:"Make a node's directory from a backup, or check a backup."`
	Recover     recoverCommand     `cmd:"" help:"Save one replica's copy of a replica set that has lost its majority for good."`
	Top         topCommand         `cmd:"" help:"Watch the queues and peers of running nodes."`
	Keygen      keygenCommand      `cmd:"" help:"Print a new CURVE key pair."`
	Bench       benchCommand       `cmd:"" help:"Measure throughput and round-trip time."`

	Version kong.VersionFlag `help:"Print the version."`
}

// streams are a command's standard input, output and error.
type streams struct {
	in       io.Reader
	out, err io.Writer
	notes    io.Writer // err, for use from many goroutines
}

func (s *streams) note(format string, args ...any) { note(s.notes, format, args...) }

func main() {
	catchHangups(os.Args[1:])
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second Ctrl-C ends the process at once
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run runs a command line, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	helped := false
	var numbers numberReader
	parser := kong.Must(&commands{}, append(numbers.mappers(),
		kong.Name("skein"),
		kong.Description("Brokerless messaging that speaks ZeroMQ's protocol."),
		kong.Vars{"version": version()},
		kong.Writers(stdout, stderr),
		kong.Exit(func(int) { helped = true }),
		kong.BindTo(ctx, (*context.Context)(nil)),
	)...)
	command, err := parser.Parse(args)
	if helped {
		return exitOK
	}
	if err != nil {
		printError(stderr, usageError(parser.Model, err))
		return exitUsage
	}
	std := &streams{in: stdin, out: stdout, err: stderr, notes: &lockedWriter{w: stderr}}
	std.warn(numbers.warnings...)
	std.warn(flagWarnings(command)...)
	if err := command.Run(std); err != nil {
		if _, unclean := errors.AsType[*stopError](err); unclean || ctx.Err() == nil {
			printError(stderr, err)
			return exitFailure
		}
		if _, lost := errors.AsType[*lossError](err); !lost {
			err = errInterrupted
		}
		printError(stderr, err)
		return exitInterrupted
	}
	return exitOK
}

func version() string {
	module := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("skein %s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func printError(w io.Writer, err error) { note(w, "%v", err) }

// note writes one line for people. It may quote a peer.
func note(w io.Writer, format string, args ...any) {
	fmt.Fprintf(w, "skein: %s\n", printable(fmt.Sprintf(format, args...)))
}

// printable escapes whatever a terminal would act on.
func printable(text string) string {
	var line strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			line.WriteRune(r)
		} else {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return line.String()
}

// lockedWriter lets a socket's goroutines share standard error.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(p)
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
