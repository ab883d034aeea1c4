package home

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// BenchmarkListConsumers lists 100,000 consumers that each hold a message. The time of a
// page is for how long deliveries wait.
func BenchmarkListConsumers(b *testing.B) {
	const links, each = 2, 50_000
	h, err := Open(Config{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(b, err)
	defer h.Close()
	var p *Peer
	for _, node := range [links]string{"a", "b"} {
		p = h.Up(PeerConfig{Greeting: wire.Greeting{Node: node}, Link: silentLink{}, Self: true, Trusted: true})
		p.Receive([]wire.Op{{Kind: wire.Declare, Resources: &wire.Resources{Queues: []wire.Queue{{Name: "orders", AckTimeout: -1}}}}})
		for i := range uint64(each) {
			p.Receive([]wire.Op{attachOp(1+i, 1), {Kind: wire.Send, Stream: "s", Seq: 1 + i, Payloads: [][]byte{envelope(b, "a")}}})
		}
	}
	pages := 0
	for b.Loop() {
		listed := 0
		for page := (wire.Op{More: true}); page.More; pages++ {
			op := wire.Op{Cursor: page.Cursor}
			page = wire.Op{}
			require.NoError(b, p.ListConsumers(&op, &page))
			listed += len(page.Inspection.Consumers)
		}
		require.Equal(b, links*each, listed)
	}
	b.ReportMetric(float64(b.Elapsed()/time.Microsecond)/float64(pages), "µs/page")
}
