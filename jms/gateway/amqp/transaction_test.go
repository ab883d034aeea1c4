package amqp

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func withTransaction(t *testing.T, test func(t *testing.T, r *rig, c, other *rawClient)) {
	t.Helper()
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		c.publish("q", "1", "2")
		c.get("q", "1")
		c.get("q", "2")
		call[*protocol.TxSelectOk](c, &protocol.TxSelect{})
		c.send(&protocol.BasicAck{DeliveryTag: 1})
		c.send(&protocol.BasicReject{DeliveryTag: 2, Requeue: true})
		c.publish("q", "3")
		require.Zero(t, c.ready("q"))
		test(t, r, c, r.connect())
	})
}

func TestACommitDoesAllAndReturnsWhatNoQueueTakes(t *testing.T) {
	withTransaction(t, func(t *testing.T, r *rig, c, other *rawClient) {
		for _, exchange := range []string{"", "amq.direct"} {
			c.publishWith(&protocol.BasicPublish{Exchange: exchange, RoutingKey: "nobody", Mandatory: true}, protocol.Properties{}, "back")
		}
		c.send(&protocol.TxCommit{})
		for _, exchange := range []string{"", "amq.direct"} {
			assert.Equal(t, exchange, expect[*protocol.BasicReturn](c).Exchange)
			c.content()
		}
		expect[*protocol.TxCommitOk](c)
		other.get("q", "2")
		other.get("q", "3")
		assert.EqualValues(t, 2, r.node.Stats().Queues[0].Messages)
	})
}

func TestAfterARollbackTheClientStillHasItsDeliveries(t *testing.T) {
	withTransaction(t, func(t *testing.T, r *rig, c, other *rawClient) {
		call[*protocol.TxRollbackOk](c, &protocol.TxRollback{})
		assert.Zero(t, other.ready("q"))
		c.send(&protocol.BasicAck{DeliveryTag: 2, Multiple: true})
		call[*protocol.TxCommitOk](c, &protocol.TxCommit{})
		assert.Zero(t, r.node.Stats().Queues[0].Messages)
	})
}

func TestAChannelThatClosesRollsBackAndRequeues(t *testing.T) {
	withTransaction(t, func(_ *testing.T, _ *rig, c, other *rawClient) {
		call[*protocol.ChannelCloseOk](c, &protocol.ChannelClose{})
		other.get("q", "1")
		other.get("q", "2")
		call[*protocol.BasicGetEmpty](other, &protocol.BasicGet{Queue: "q"})
	})
}

func TestACommitThatOneQueueRefusesDoesNothing(t *testing.T) {
	withTransaction(t, func(t *testing.T, _ *rig, c, other *rawClient) {
		c.declare("none", protocol.Field{Name: "x-max-length", Value: protocol.Int(1)}, protocol.Field{Name: "x-overflow", Value: protocol.String("reject-publish")})
		c.publish("none", "fits", "does not")
		c.send(&protocol.TxCommit{})
		c.expectChannelError(protocol.PreconditionFailed)
		assert.Zero(t, other.ready("none"))
		other.get("q", "1")
		assert.Zero(t, other.get("q", "2").MessageCount)
	})
}

func TestACommitPassesOverTheDeliveriesOfAQueueThatHasGone(t *testing.T) {
	withTransaction(t, func(_ *testing.T, _ *rig, c, other *rawClient) {
		call[*protocol.QueueDeleteOk](other, &protocol.QueueDelete{Queue: "q"})
		call[*protocol.TxCommitOk](c, &protocol.TxCommit{})
	})
}

func TestAChannelHasEitherConfirmsOrTransactions(t *testing.T) {
	withQueue(t, func(_ *testing.T, _ *rig, c *rawClient) {
		for _, methods := range [][]protocol.Method{
			{&protocol.TxCommit{}}, {&protocol.TxRollback{}}, {&protocol.ConfirmSelect{NoWait: true}, &protocol.TxSelect{}},
		} {
			for _, m := range methods {
				c.send(m)
			}
			c.expectChannelError(protocol.PreconditionFailed)
			c.open(1)
		}
		call[*protocol.TxSelectOk](c, &protocol.TxSelect{})
		c.send(&protocol.ConfirmSelect{})
		c.expectChannelError(protocol.PreconditionFailed)
	})
}

func TestAnExpirationCountsFromTheCommit(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		published := protocol.Properties{Flags: protocol.HasExpiration, Expiration: "1000"}
		call[*protocol.TxSelectOk](c, &protocol.TxSelect{})
		for range 2 {
			c.publishWith(&protocol.BasicPublish{RoutingKey: "q"}, published, "fresh")
		}
		time.Sleep(time.Minute)
		call[*protocol.TxCommitOk](c, &protocol.TxCommit{})

		time.Sleep(900 * time.Millisecond)
		call[*protocol.BasicGetOk](c, &protocol.BasicGet{Queue: "q", NoAck: true})
		got, _ := c.content()
		assert.Equal(t, published, got)
		time.Sleep(200 * time.Millisecond)
		call[*protocol.BasicGetEmpty](c, &protocol.BasicGet{Queue: "q"})
	})
}
