package bridge

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv/testset"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
)

func TestTheBridgesOfAReplicaSetKnowEachOthersStamps(t *testing.T) {
	replicas, cfg, orders := testset.Start(t, jms.Config{}), &gateway.Config{Name: "out"}, jms.Queue("orders")
	stranger, err := jms.Open(jms.Config{})
	require.NoError(t, err)
	defer stranger.Close()
	require.NoError(t, replicas[1].Declare(jms.Resources{})) // which waits until it knows its set

	first, second := newLoopGuard(replicas[0], cfg), newLoopGuard(replicas[1], cfg)
	assert.Equal(t, first.stamp(orders), second.stamp(orders))
	assert.Equal(t, first.exit(orders), second.exit(orders))
	assert.NotEqual(t, first.exit(orders), newLoopGuard(stranger, cfg).exit(orders))
}
