package driver

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
)

// A fault says how many copies of the nth message get through, and may change
// its last frame.
type fault func(n int, frame []byte) (copies int)

func faultless(int, []byte) int { return 1 }

func copiesOf(victim, copies int) fault {
	return func(n int, _ []byte) int {
		if n == victim {
			return copies
		}
		return 1
	}
}

func corrupt(n int, frame []byte) int {
	if n == 5 {
		frame[len(frame)-1] ^= 1
	}
	return 1
}

type source interface {
	Recv(ctx context.Context) (socket.Msg, error)
}

func forward(ctx context.Context, from source, to func(context.Context, ...[]byte) error, f fault) error {
	for n := 0; ; n++ {
		msg, err := from.Recv(ctx)
		if err != nil {
			return err
		}
		for range f(n, msg.Frames[len(msg.Frames)-1]) {
			if err := to(ctx, msg.Frames...); err != nil {
				return err
			}
		}
	}
}

// relay makes the socket that a client sees, with a real server's at addr
// behind it.
func relay(ctx context.Context, g *errgroup.Group, name, addr string, toServer, toClient fault) binder {
	var cfg socket.Config
	back := func(s interface {
		Connect(endpoint string) error
		Close() error
	},
	) {
		g.Go(func() error { return s.Connect(addr) })
		g.Go(func() error { <-ctx.Done(); return s.Close() })
	}
	switch name {
	case workload.PushPull:
		front, pull := pattern.NewPush(cfg), pattern.NewPull(cfg)
		back(pull)
		g.Go(func() error { return forward(ctx, pull, front.Send, toClient) })
		return front
	case workload.PubSub:
		front, sub := pattern.NewXPub(cfg), pattern.NewXSub(cfg)
		back(sub)
		g.Go(func() error { return forward(ctx, front, sub.Send, faultless) })
		g.Go(func() error { return forward(ctx, sub, front.Send, toClient) })
		return front
	case workload.DealerRouter:
		front, dealer := pattern.NewDealer(cfg), pattern.NewDealer(cfg)
		back(dealer)
		g.Go(func() error { return forward(ctx, front, dealer.Send, toServer) })
		g.Go(func() error { return forward(ctx, dealer, front.Send, toClient) })
		return front
	}
	front, dealer := pattern.NewRouter(cfg), pattern.NewDealer(cfg)
	back(dealer)
	g.Go(func() error { return forward(ctx, front, dealer.Send, toServer) })
	g.Go(func() error { return forward(ctx, dealer, front.Send, toClient) })
	return front
}

// measureThrough runs w with a relay between its two sides. Time is
// simulated, so a row that stalls fails at once.
func measureThrough(t *testing.T, w workload.Workload, toServer, toClient fault) (err error) {
	testenv.Bubble(t, func(t *testing.T) {
		g, ctx := errgroup.WithContext(t.Context())
		t.Cleanup(func() { _ = g.Wait() })
		s := listen(t, "inproc://*")
		s.patterns = map[string]sides{w.Pattern: {server: func(w workload.Workload) (binder, func(context.Context) error) {
			sock, work := patterns[w.Pattern].server(w)
			t.Cleanup(func() { sock.Close() })
			addr, err := sock.Bind("inproc://*")
			assert.NoError(t, err)
			return relay(ctx, g, w.Pattern, addr, toServer, toClient), work
		}}}
		_, err = connect(t, s).Measure(t.Context(), w)
	})
	return err
}

func TestALostRepeatedOrCorruptMessageFailsTheRow(t *testing.T) {
	for _, name := range workload.Patterns {
		for _, envelope := range []bool{false, true} {
			w := small(name)
			w.Envelope = envelope
			t.Run(fmt.Sprint(w), func(t *testing.T) {
				require.NoError(t, measureThrough(t, w, faultless, faultless))
				assert.ErrorContains(t, measureThrough(t, w, faultless, corrupt), "message 5 is corrupt")
				assert.ErrorContains(t, measureThrough(t, w, faultless, copiesOf(5, 0)), "was lost")
				if name != workload.ReqRep && name != workload.RPC { // Request and Call themselves discard a second reply
					assert.ErrorContains(t, measureThrough(t, w, faultless, copiesOf(5, 2)), "message 5 was repeated")
					assert.ErrorContains(t, measureThrough(t, w, faultless, copiesOf(99, 0)), "message 99 was lost")
					assert.ErrorContains(t, measureThrough(t, w, faultless, copiesOf(100, 0)), "nothing arrived")
				}
				if name == workload.DealerRouter || name == workload.ReqRep || name == workload.RPC {
					assert.ErrorContains(t, measureThrough(t, w, corrupt, faultless), "server: message 5 is corrupt")
					long := w // a short row could end before the repeat's handler has run
					long.Count = 100_000
					assert.ErrorContains(t, measureThrough(t, long, copiesOf(5, 2), faultless), "server: message ")
					assert.ErrorContains(t, measureThrough(t, w, copiesOf(5, 0), faultless), "was lost")
				}
			})
		}
	}
}

func TestACallFromACallerThatTheRowLacksIsRefused(t *testing.T) {
	w := small(workload.RPC)
	row, err := connect(t, listen(t, "inproc://*")).call(t.Context(), request{Op: opOpen, Workload: w})
	require.NoError(t, err)
	client := rpc.NewClient(rpc.ClientConfig{})
	defer client.Close()
	require.NoError(t, client.Connect(row.Addr))
	for _, number := range []int{-1, w.Callers} {
		_, err = echoMethod.Call(t.Context(), client, echo{Caller: number})
		assert.Equal(t, rpc.InvalidArgument, rpc.CodeOf(err))
	}
}

func TestAWindowLargerThanTheQueuesDoesNotDeadlock(t *testing.T) {
	c := connect(t, listen(t, "inproc://*"))
	for _, size := range []struct{ bytes, inFlight int }{
		{smallWindowBytes / smallWindowMessages, smallWindowMessages},
		{1 << 20, 64},
		{8, workload.MaxInFlight},
	} {
		w := small(workload.DealerRouter)
		w.Size, w.InFlight, w.Count = size.bytes, size.inFlight, int64(size.inFlight+2)
		res, err := c.Measure(t.Context(), w)
		require.NoError(t, err)
		assert.Equal(t, uint64(w.Count), res.Messages)
	}
}

func TestACountThatDoesNotFitTheTimeFailsTheRow(t *testing.T) {
	w := small(workload.PushPull)
	w.Count, w.Duration = 1<<60, time.Millisecond
	_, err := connect(t, listen(t, "inproc://*")).Measure(t.Context(), w)
	assert.ErrorContains(t, err, "lower the count")
}

func TestClientNamesAServerThatIsAbsent(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		c, err := Connect("inproc://absent")
		require.NoError(t, err)
		defer c.Close()
		_, err = c.Measure(t.Context(), small(workload.PushPull))
		assert.ErrorContains(t, err, "no answer from inproc://absent")
	})
}

func TestClientReachesARowByTheHostThatItWasGiven(t *testing.T) {
	c := Client{endpoint: "TCP://server:5555"}
	assert.Equal(t, "tcp://server:40000", c.dataAddr("tcp://[::]:40000"))
}
