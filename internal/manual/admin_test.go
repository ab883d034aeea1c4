package manual

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

func TestAdministeringARemoteNode(t *testing.T) {
	ctx := soon(t)
	remote := home(t, jms.Config{Bind: "tcp://127.0.0.1:*", Authorize: func(jms.Access) error { return nil }}, "orders")
	endpoint := remote.Endpoints()[0]

	node, err := jms.Open(jms.Config{Peers: []string{endpoint}})
	require.NoError(t, err)
	defer node.Close()
	id, err := node.WaitPeer(ctx, endpoint)
	require.NoError(t, err)
	admin := node.Admin(id)
	stats, err := admin.Stats(ctx)
	require.NoError(t, err)

	assert.Equal(t, remote.ID(), id)
	require.Len(t, stats.Queues, 1)
	assert.Equal(t, "orders", stats.Queues[0].Name)
}
