package jms

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The archive has a node of format 3 with a length limit, many priorities, and a dead letter
// that has gone through two exchanges.
func TestStoredLimitsPrioritiesAndRoutesOpenWhole(t *testing.T) {
	const path = "testdata/limits-and-routes.zip"
	if _, err := os.Stat(path); *storedUpdate && err != nil { // users have directories like the one that is there
		r := dyingInto(QueueConfig{MaxLengthBytes: 5, MaxPriority: 255, DeadLetterKey: " k "}, DirectExchange)
		r.Queues["failed"], r.Exchanges["inner"] = QueueConfig{}, ExchangeConfig{Kind: FanoutExchange}
		r.Bindings = []Binding{{Exchange: "events", ToExchange: "inner", Key: " k ", ExactKey: true}, {Exchange: "inner", Queue: "failed"}}
		dir := t.TempDir()
		n := storedOpen(t, dir, "node", r)
		sendRanked(t, n, 10, 200, 100)
		require.NoError(t, n.Close())
		pack(t, dir, path)
	}

	n := storedOpen(t, unpack(t, path), "node", Resources{})
	assert.Equal(t, []string{"100", "10"}, browse(t, n, orders))
	dead := firstIn(t, n, Queue("failed"))
	assert.Equal(t, []string{"exchange:events", " k "}, []string{dead.Destination, dead.RoutingKey})
	assert.Equal(t, []string{"orders maxlen I"}, historyOf(dead))
	sendRanked(t, n, 5)
	assert.Equal(t, []string{"10", "5"}, browse(t, n, orders))
	assert.Equal(t, []string{"200", "100"}, browse(t, n, Queue("failed")))
}
