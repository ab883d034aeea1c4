package discovery

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestDrainingNodeLinksToTheOtherHomesOfItsQueues(t *testing.T) {
	t.Parallel()
	leaving, staying := open(t, "orders"), open(t, "orders")
	require.NoError(t, leaving.Send(within(t), jms.Queue("orders"), codec.Text("a")))
	first := join(t, Config{Node: leaving})
	join(t, Config{Node: staying}, first)

	status, err := leaving.Admin(leaving.ID()).Drain(within(t), nil)
	require.NoError(t, err)
	assert.EqualValues(t, 1, status.Moved)
	assert.EqualValues(t, 1, staying.Stats().Queues[0].Messages)
}
