package bench

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

// Rows that need a second process are tested through the command, in cmd/skein.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestABadConfigFailsBeforeAnyRow(t *testing.T) {
	inproc := []string{"inproc"}
	for want, cfg := range map[string]Config{
		`unknown pattern "pair"`:   {Transports: inproc, Patterns: []string{"push-pull", "pair"}},
		`unknown transport "udp"`:  {Transports: []string{"inproc", "udp"}},
		"size 7 B is out of range": {Transports: inproc, Sizes: []int{64, 7}},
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

func TestASecondProcessThatFailsIsQuoted(t *testing.T) {
	_, err := Run(t.Context(), Config{Command: []string{os.Args[0], "-no-such-flag"}})
	assert.ErrorContains(t, err, "the second process ended (exit status 2): flag provided but not defined")
}
