// Package driver plays one side of a workload on Skein or on a rival that is
// written in Go, as a process of its own. It imports only Skein's public packages.
//
// Its roles and output are those of libzmq/zmqperf.c: a role that binds prints
// its endpoint as a line, and a role that measures prints a [Result]. Sockets
// stay open until the process exits, which it does when standard input ends.
package driver

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime/pprof"
	"strings"
)

// Env names the variable that makes a process a driver. It holds a [Task].
const Env = "SKEIN_PEERS_TASK"

// The libraries that this package drives.
const (
	Skein    = "skein"
	GoZMQ    = "go-zeromq"
	Raw      = "raw-tcp"
	Protobuf = "protobuf"
	GRPC     = "grpc"
	DRPC     = "drpc"
	NATS     = "nats"
)

// window is the number of requests that a dealer keeps in flight.
const window = 64

// A Workload is what the two sides do, whatever the library.
type Workload struct {
	Server, Client string // roles; with no Client, there is one process
	Size           int    // bytes in each message
	Peers          int    // senders into a pull, subscribers of a fanout, or callers
	Rate           int    // messages a second, for paced
	Shared         bool   // the senders share one socket
	Curve          bool
	NoCopy         bool // libzmq sends with zmq_send_const
	Envelope       bool // Skein sends each payload in an envelope
	Clock          bool // the sender makes each id, and reads the clock, as it goes
	Fresh          bool // each message gets new memory, as with Recv in place of RecvInto
	Batch          bool // Skein receives many messages in one call
	OneCore        bool // both processes are pinned to one core
}

// A Task is one process's part in one run.
type Task struct {
	Workload
	Library, Role, Endpoint string
	Count                   int    // messages for each of Peers
	Profile                 string // where to write a CPU profile, if anywhere
}

// A Result is what one run measured. Only some roles have percentiles.
type Result struct {
	Rate float64 `json:"msgs_per_s"`
	P50  float64 `json:"p50_us"`
	P99  float64 `json:"p99_us"`
	P999 float64 `json:"p999_us"`
}

// Warmup is the number of untimed messages that precede count timed ones, in
// the roles that time each message and in those that make calls.
func Warmup(count int) int { return count/10 + 1 }

type role func(context.Context, Task) error

var libraries = map[string]map[string]role{
	Skein: skeinRoles, GoZMQ: goZMQRoles, Raw: rawRoles, Protobuf: protobufRoles,
	GRPC: grpcRoles, DRPC: drpcRoles, NATS: natsRoles,
}

var errSize = errors.New("received a message of the wrong size")

// Main runs the task in [Env] and exits. If there is none, it returns.
func Main() {
	task, ok := os.LookupEnv(Env)
	if !ok {
		return
	}
	if err := run(task); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(task string) error {
	var t Task
	if err := json.Unmarshal([]byte(task), &t); err != nil {
		return fmt.Errorf("%s: %w", Env, err)
	}
	if t.Role == "idle" {
		return report(Result{})
	}
	play, ok := libraries[t.Library][t.Role]
	if !ok {
		return fmt.Errorf("%q has no role %q", t.Library, t.Role)
	}
	if t.Profile != "" {
		f, err := os.Create(t.Profile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	end := make(chan error, 2)
	go func() {
		_, err := io.Copy(io.Discard, os.Stdin)
		end <- err
	}()
	go func() {
		if err := play(ctx, t); err != nil {
			end <- err
		}
	}()
	return <-end
}

func (t *Task) payload() []byte { return bytes.Repeat([]byte{'x'}, t.Size) }

func (t *Task) check(frames [][]byte) error {
	if len(frames) != 1 || len(frames[0]) != t.Size {
		return errSize
	}
	return nil
}

// address returns the endpoint as package net takes it.
func (t *Task) address() string { return strings.TrimPrefix(t.Endpoint, "tcp://") }

// listen binds the endpoint, and announces it.
func (t *Task) listen() (net.Listener, error) {
	l, err := net.Listen("tcp", t.address())
	if err == nil {
		announce("tcp://" + l.Addr().String())
	}
	return l, err
}

func announce(endpoint string) { fmt.Println(endpoint) }

func report(r Result) error { return json.NewEncoder(os.Stdout).Encode(r) }
