package manual

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestInspectingAQueueAndDroppingWhatIsDelayed(t *testing.T) {
	ctx, node := soon(t), home(t, jms.Config{}, "orders")
	require.NoError(t, node.Send(ctx, jms.Queue("orders"), codec.Text("now")))
	require.NoError(t, node.Send(ctx, jms.Queue("orders"), codec.Text("later"), jms.Delay(time.Hour)))
	next(t, node, "orders")
	var ids []string

	admin := node.Admin(node.ID()) // or any linked node's id
	consumers, err := admin.Consumers(ctx, jms.Queue("orders"))
	require.NoError(t, err)
	assert.Len(t, consumers, 1)

	for m, err := range admin.Inspect(ctx, jms.Queue("orders"), jms.InspectConfig{}) {
		if err == nil && m.State == jms.MessageDelayed {
			ids = append(ids, m.Message.ID)
		}
	}
	result, err := admin.PurgeSelected(ctx, jms.Queue("orders"), jms.PurgeConfig{IDs: ids})
	require.NoError(t, err)
	assert.Equal(t, jms.PurgeResult{Dropped: 1}, result)
}
