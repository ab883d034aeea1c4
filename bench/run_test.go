package bench

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/bench/internal/driver"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// Rows that need a second process are tested through the command, in cmd/skein.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestABadConfigFailsBeforeAnyRow(t *testing.T) {
	inproc := []string{"inproc"}
	for want, cfg := range map[string]Config{
		`unknown pattern "pair"`:   {Transports: inproc, Patterns: []string{"push-pull", "pair"}},
		`unknown transport "udp"`:  {Transports: []string{"inproc", "udp"}},
		"size 7 B is out of range": {Transports: inproc, Sizes: []int{64, 7}},
		"-1 callers is out":        {Transports: inproc, Callers: -1},
		"each of 64 callers":       {Transports: inproc, Callers: 64, Sizes: []int{4 << 20}},
		"rpc is an envelope":       {Transports: inproc, Patterns: []string{"rpc"}, Envelopes: []bool{false}},
		"not both":                 {Duration: time.Second, Count: 1},
		"need a second process":    {},
		"over tcp alone":           {Transports: inproc, Connect: "tcp://127.0.0.1:*"},
		"write tcp://HOST:PORT":    {Connect: "localhost"},
	} {
		cfg.Progress = func(int, int, string) { t.Errorf("a row ran in spite of: %s", want) }
		report, err := Run(t.Context(), cfg)
		assert.ErrorContains(t, err, want)
		assert.Nil(t, report)
	}
}

func TestDefaultRowsShareTheBudgetDespiteOverhead(t *testing.T) {
	rows, err := Config{Command: []string{"skein"}}.plan()
	require.NoError(t, err)
	var spent time.Duration
	for i := range rows {
		spent += share(spent, len(rows)-i) + 100*time.Millisecond
	}
	assert.InDelta(t, budget.Seconds(), spent.Seconds(), 1)
}

func TestACancelledRunReportsTheRowsThatFinished(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	report, err := Run(ctx, Config{Transports: []string{"inproc"}, Count: 10, Progress: func(row, _ int, _ string) {
		if row == 3 {
			cancel()
		}
	}})
	require.ErrorIs(t, err, context.Canceled)
	assert.Len(t, report.rows, 2)
	var out strings.Builder
	require.NoError(t, report.WriteJSON(&out))
	assert.Contains(t, out.String(), `"error": "push-pull inproc 1 KiB: context canceled"`)
}

// oldServer returns the address of a server that refuses rpc, in the words of
// the releases that lack it.
func oldServer(t *testing.T) string {
	server, err := driver.Listen("inproc://*", 0, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	front, back := pattern.NewRep(socket.Config{}), pattern.NewReq(socket.Config{})
	var serving sync.WaitGroup
	t.Cleanup(func() {
		serving.Wait()
		front.Close()
		back.Close()
	})
	serving.Go(func() { _ = server.Serve(t.Context()) })
	serving.Go(func() {
		_ = front.Serve(t.Context(), func(ctx context.Context, m socket.Msg) ([][]byte, error) {
			if !bytes.Contains(m.Frames[0], []byte(`"version":1,`)) {
				return [][]byte{[]byte(`{"error":"run the same version on both hosts"}`)}, nil
			}
			if bytes.Contains(m.Frames[0], []byte(`"pattern":"rpc"`)) {
				return [][]byte{[]byte(`{"error":"unknown pattern \"rpc\": choose from push-pull, pub-sub, dealer-router, req-rep"}`)}, nil
			}
			reply, err := back.Request(ctx, m.Frames...)
			return reply.Frames, err
		})
	})
	require.NoError(t, back.Connect(server.Addr()))
	addr, err := front.Bind("inproc://*")
	require.NoError(t, err)
	return addr
}

func TestAnOldServerRunsItsRowsAndIsNamedForTheRest(t *testing.T) {
	cfg := Config{Connect: oldServer(t), Sizes: []int{64, 128}, Count: 10}
	report, err := Run(t.Context(), cfg)
	require.NoError(t, err)
	assert.Len(t, report.rows, 4*2*2)
	var table, doc strings.Builder
	require.NoError(t, report.WriteTable(&table))
	assert.Equal(t, 1, strings.Count(table.String(), "Skipped rpc: the server's skein is too old"))
	require.NoError(t, report.WriteJSON(&doc))
	assert.Regexp(t, `"skipped": \[\s+{\s+"pattern": "rpc",\s+"reason": "the server's`, doc.String())

	cfg.Patterns = []string{"rpc"}
	_, err = Run(t.Context(), cfg)
	assert.ErrorIs(t, err, driver.ErrOldServer)
}

func TestASecondProcessThatFailsIsQuoted(t *testing.T) {
	_, err := Run(t.Context(), Config{Command: []string{os.Args[0], "-no-such-flag"}})
	assert.ErrorContains(t, err, "the second process ended (exit status 2): flag provided but not defined")
}
