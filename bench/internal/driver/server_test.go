package driver

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func listen(tb testing.TB, endpoint string) *Server {
	tb.Helper()
	s, err := Listen(endpoint, 0, slog.New(slog.DiscardHandler))
	require.NoError(tb, err)
	return s
}

// connect runs s until the test ends, and returns a client of it.
func connect(tb testing.TB, s *Server) *Client {
	tb.Helper()
	done := make(chan error)
	go func() { done <- s.Serve(tb.Context()) }()
	tb.Cleanup(func() { assert.ErrorIs(tb, <-done, context.Canceled) })
	c, err := Connect(s.Addr())
	require.NoError(tb, err)
	tb.Cleanup(c.Close)
	return c
}

func small(pattern string) workload.Workload {
	w := workload.Workload{Pattern: pattern, Transport: workload.Inproc, Size: 64, Duration: time.Minute, Count: 100}
	switch pattern {
	case workload.PubSub:
		w.Subscribers = 1
	case workload.DealerRouter:
		w.InFlight = 8
	case workload.RPC:
		w.Callers = 1
	}
	return w
}

func TestServerRefusesAWorkloadPastItsLimits(t *testing.T) {
	c := connect(t, listen(t, "inproc://*"))
	for want, change := range map[string]func(*workload.Workload){
		"size 1024 MiB":   func(w *workload.Workload) { w.Size = 1 << 30 },
		"size -1 B":       func(w *workload.Workload) { w.Size = -1 },
		"duration 1h":     func(w *workload.Workload) { w.Duration = time.Hour },
		"65 subscribers":  func(w *workload.Workload) { w.Subscribers = 65 },
		"more than 256":   func(w *workload.Workload) { w.Size, w.Subscribers = workload.MaxSize, 17 },
		"0 in flight":     func(w *workload.Workload) { w.Pattern = workload.DealerRouter },
		"1025 callers":    func(w *workload.Workload) { w.Pattern, w.Callers = workload.RPC, 1025 },
		"more than 128":   func(w *workload.Workload) { w.Pattern, w.Size, w.Callers = workload.RPC, workload.MaxSize, 9 },
		"count -1":        func(w *workload.Workload) { w.Count = -1 },
		"unknown pattern": func(w *workload.Workload) { w.Pattern = "pair" },
	} {
		w := small(workload.PubSub)
		change(&w)
		_, err := c.call(t.Context(), request{Op: opOpen, Workload: w})
		assert.ErrorContains(t, err, want)
	}
	_, err := c.Measure(t.Context(), small(workload.PubSub))
	assert.NoError(t, err)
}

func TestServerIsBusyUntilAnAbsentClientsLeaseRunsOut(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		c, w := connect(t, listen(t, "inproc://*")), small(workload.PushPull)
		_, err := c.call(t.Context(), request{Op: opOpen, Workload: w})
		require.NoError(t, err)
		_, err = c.Measure(t.Context(), w)
		require.ErrorContains(t, err, "busy")

		time.Sleep(defaultSilenceLimit + time.Second)
		_, err = c.Measure(t.Context(), w)
		require.NoError(t, err)
	})
}

func TestServerEndsARowThatAClientHoldsPastItsTime(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		c, w := connect(t, listen(t, "inproc://*")), small(workload.PushPull)
		start := time.Now()
		row, err := c.call(t.Context(), request{Op: opOpen, Workload: w})
		for err == nil {
			_, err = c.call(t.Context(), request{Op: opWatch, Row: row.Row})
		}
		assert.ErrorContains(t, err, "outran its time")
		assert.Equal(t, w.Duration+time.Minute, time.Since(start))
	})
}

func TestServerTellsAnotherVersionWhatToDo(t *testing.T) {
	c := connect(t, listen(t, "inproc://*"))
	msg, err := c.control.Request(t.Context(), []byte(`{"version":99,"op":"open"}`))
	require.NoError(t, err)
	assert.Contains(t, string(msg.Frames[0]), "run the same version")
}

func TestRowsBindBesideTheControlSocket(t *testing.T) {
	got, err := dataEndpoint("tcp://[::1]:5555", 0)
	require.NoError(t, err)
	assert.Equal(t, "tcp://[::1]:*", got)
	got, err = dataEndpoint("tcp://127.0.0.1:5555", 5556)
	require.NoError(t, err)
	assert.Equal(t, "tcp://127.0.0.1:5556", got)
	_, err = dataEndpoint("tcp://127.0.0.1:5555", 5555)
	assert.ErrorContains(t, err, "choose another")
	_, err = dataEndpoint("ipc://bench", 5556)
	assert.ErrorContains(t, err, "needs a tcp endpoint")
}

func FuzzServerAnswersAnyRequest(f *testing.F) {
	f.Add([]byte(`{"version":1,"op":"close","row":"x"}`))
	f.Add([]byte(`{"version":1,"op":"open","workload":{"pattern":"req-rep","transport":"tcp","size":8,"duration":1}}`))
	f.Add([]byte("hello"))
	s := listen(f, "inproc://*")
	defer s.control.Close()
	f.Fuzz(func(t *testing.T, frame []byte) {
		ctx, cancel := context.WithCancel(t.Context())
		rep, err := s.answer(ctx, [][]byte{frame})
		cancel()
		s.rows.Wait()
		assert.Equal(t, err == nil, rep.Addr != "", "a request opens a row or is refused")
	})
}
