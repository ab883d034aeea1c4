package rpc_test

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
)

var restarts = flag.Int("restarts", testenv.Rounds(1, 4), "how many times TestRollingRestarts restarts a server")

// serverEnv holds the endpoint at which the test's program is to be a server.
const serverEnv = "SKEIN_RPC_TEST_SERVER"

// A job is a call that must run exactly once. None of its methods is idempotent.
type job struct {
	Number int
	Takes  time.Duration
}

const jobItems = 20

var (
	runJob      = rpc.Method[job, int]{Name: "job.Run"}
	downloadJob = rpc.ServerStream[job, int]{Name: "job.Download"}
	uploadJob   = rpc.ClientStream[job, int]{Name: "job.Upload"}
	exchangeJob = rpc.BidiStream[job, int]{Name: "job.Exchange"}
)

// serveUntilInputEnds prints an empty line once it listens, and then the number of
// each job that it starts.
func serveUntilInputEnds(endpoint string) {
	var mu sync.Mutex
	out := bufio.NewWriter(os.Stdout)
	start := func(j job) {
		mu.Lock()
		defer mu.Unlock()
		fmt.Fprintln(out, j.Number)
	}
	exchange := func(_ context.Context, items iter.Seq2[job, error], send func(int) error) error {
		n := 0
		for j, err := range items {
			if err != nil {
				return err
			}
			n++
			if n == 1 {
				start(j)
			}
			if err := send(n); err != nil {
				return err
			}
		}
		return nil
	}
	s := rpc.NewServer(rpc.ServerConfig{})
	runJob.Handle(s, func(_ context.Context, j job) (int, error) {
		start(j)
		time.Sleep(j.Takes)
		return j.Number, nil
	})
	downloadJob.Handle(s, func(ctx context.Context, j job, send func(int) error) error {
		return exchange(ctx, func(yield func(job, error) bool) { paced(j)(func(j job) bool { return yield(j, nil) }) }, send)
	})
	uploadJob.Handle(s, func(ctx context.Context, items iter.Seq2[job, error]) (last int, err error) {
		err = exchange(ctx, items, func(n int) error { last = n; return nil })
		return last, err
	})
	exchangeJob.Handle(s, exchange)

	if _, err := s.Bind(endpoint); err != nil {
		log.Fatal(err)
	}
	mu.Lock()
	fmt.Println()
	_ = out.Flush()
	mu.Unlock()
	_, _ = io.Copy(io.Discard, os.Stdin)
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	err := s.Shutdown(ctx)
	cancel()
	if err != nil || out.Flush() != nil {
		log.Fatal(err)
	}
}

// paced yields j for as long as it takes.
func paced(j job) iter.Seq[job] {
	return func(yield func(job) bool) {
		for i := 0; i < jobItems && yield(j); i++ {
			time.Sleep(j.Takes / jobItems)
		}
	}
}

// A ledger counts the runs of each job.
type ledger struct {
	mu   sync.Mutex
	runs []uint8
}

func (l *ledger) add(number int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.runs) <= number {
		l.runs = append(l.runs, 0)
	}
	l.runs[number]++
}

// A process is a server, and a function that shuts it down and waits.
type process struct {
	*os.Process
	stop func()
}

func startProcess(t *testing.T, endpoint string, l *ledger) process {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), serverEnv+"="+endpoint), os.Stderr
	stdin, err := cmd.StdinPipe()
	require.NoError(t, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	listening := make(chan struct{})
	exited := spawn(t, func() {
		markListening := sync.OnceFunc(func() { close(listening) })
		defer markListening()
		for lines := bufio.NewScanner(stdout); lines.Scan(); markListening() {
			if number, err := strconv.Atoi(lines.Text()); err == nil {
				l.add(number)
			}
		}
		assert.NoError(t, cmd.Wait())
	})
	<-listening
	return process{cmd.Process, func() {
		assert.NoError(t, stdin.Close())
		<-exited
	}}
}

// doJob makes the call of one of 64 callers. A quarter of them make streams, and an
// eighth take two seconds over each call.
func doJob(ctx context.Context, c *rpc.Client, caller, number int) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	j := job{Number: number}
	if caller%8 == 0 {
		j.Takes = 2 * time.Second
	}
	var items []int
	var err error
	var got int
	want := jobItems
	switch {
	case caller >= 16 && caller < 24 || caller == 0:
		items, err = collect(downloadJob.Call(ctx, c, j))
		got = len(items)
	case caller >= 24 && caller < 28:
		got, err = uploadJob.Call(ctx, c, rpc.Items(paced(j)))
	case caller >= 29 && caller <= 32:
		items, err = collect(exchangeJob.Call(ctx, c, rpc.Items(paced(j))))
		got = len(items)
	default:
		got, err = runJob.Call(ctx, c, j)
		want = number
	}
	if err == nil && got != want {
		return fmt.Errorf("caller %d got %d, and not %d", caller, got, want)
	}
	return err
}

func TestRollingRestartsFailNoCallAndRunNoneTwice(t *testing.T) {
	t.Parallel()
	var l ledger
	var endpoints [3]string
	var servers [3]process
	c := dial(t, rpc.ClientConfig{})
	for i := range endpoints {
		endpoints[i] = "tcp://127.0.0.1:" + testenv.CallPorts.Free(t)
		servers[i] = startProcess(t, endpoints[i], &l)
		require.NoError(t, c.Connect(endpoints[i]))
	}

	var jobs atomic.Int64
	var over atomic.Bool
	var calling sync.WaitGroup
	for caller := range 64 {
		calling.Go(func() {
			for ok := true; ok && !over.Load(); {
				ok = assert.NoError(t, doJob(t.Context(), c, caller, int(jobs.Add(1)-1)))
			}
		})
	}
	for n := 0; n < *restarts && !t.Failed(); n++ {
		assert.NoError(t, c.WaitPeers(patient(t), 3))
		servers[n%3].stop()
		servers[n%3] = startProcess(t, endpoints[n%3], &l)
	}
	over.Store(true)
	calling.Wait()
	for _, s := range servers {
		s.stop()
	}

	byRuns := map[uint8]int64{}
	for _, runs := range l.runs {
		byRuns[runs]++
	}
	assert.Equal(t, map[uint8]int64{1: jobs.Load()}, byRuns)
	t.Logf("%d calls through %d restarts", jobs.Load(), *restarts)
}
