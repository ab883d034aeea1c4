package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/bench/internal/latency"
	"github.com/skeinmq/skein/bench/internal/workload"
)

func TestTablePutsPlainAndEnvelopeRowsSideBySide(t *testing.T) {
	var trips latency.Histogram
	for us := range 1000 {
		trips.Record(time.Duration(us+1) * 10)
	}
	var cfg Config
	report := Report{rows: []row{
		newRow(cfg.row("pub-sub", "tcp", 64, false), workload.Result{Messages: 5_000_000, Elapsed: 2 * time.Second}),
		newRow(cfg.row("pub-sub", "tcp", 64, true), workload.Result{Messages: 500_000, Elapsed: time.Second}),
		newRow(cfg.row("req-rep", "ipc", 1024, false), workload.Result{Messages: 1000, Elapsed: time.Second, RoundTrips: &trips}),
		newRow(cfg.row("rpc", "tcp", 64, true), workload.Result{Messages: 100_000, Elapsed: time.Second}),
	}}
	var out strings.Builder
	require.NoError(t, report.WriteTable(&out))
	_, tables, _ := strings.Cut(out.String(), "\n")
	assert.Equal(t, `
Throughput
pattern          transport   size  plain msg/s   MB/s  envelope msg/s  MB/s
pub-sub, 1 to 4        tcp   64 B    2,500,000  160.0         500,000  32.0
req-rep                ipc  1 KiB        1,000    1.0

Round trip through Request and Serve, in µs
messages  transport   size  p50  p90  p99  p99.9   max
plain           ipc  1 KiB  5.0  9.0  9.9   10.0  10.0

Typed calls
pattern          transport  size  calls/s  MB/s
rpc, 64 callers        tcp  64 B  100,000   6.4
`, tables)
}
