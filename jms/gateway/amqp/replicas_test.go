package amqp

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv/testset"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func TestAClientOfAnotherReplicaKeepsItsConnectionAtAFailover(t *testing.T) {
	replicas := testset.Start(t, jms.Config{Authorize: func(jms.Access) error { return nil }})
	c := rigAt(t, replicas[1], Config{}).connect()
	call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: "mine", Exclusive: true, AutoDelete: true})
	c.declare("q")
	c.publish("q", "in a transaction")
	c.publish("mine", "held")
	tx := c.open(2)
	tx.get("q", "in a transaction")
	call[*protocol.TxSelectOk](tx, &protocol.TxSelect{})
	tx.send(&protocol.BasicAck{DeliveryTag: 1})
	tx.publish("q", "rolled back")
	c.consume(protocol.BasicConsume{Queue: "mine"})
	c.receive("held")

	require.NoError(t, replicas[0].Close())

	again := c.receive("held")
	assert.True(t, again.Redelivered)
	c.send(&protocol.BasicAck{DeliveryTag: 1})
	c.send(&protocol.BasicAck{DeliveryTag: again.DeliveryTag})

	other := rigAt(t, replicas[2], Config{}).connect()
	other.send(&protocol.BasicGet{Queue: "mine"})
	other.expectChannelError(protocol.ResourceLocked)
	other.open(1).selectConfirms()
	other.publish("mine", "after")
	other.expectConfirms(1)
	assert.Equal(t, 1, other.ready("q"), "the delivery in the transaction is back")

	// An election that nobody caused may bring "held" once more.
	for body := ""; body != "after"; _, body = c.content() {
		expect[*protocol.BasicDeliver](c)
	}
	call[*protocol.ChannelCloseOk](c, &protocol.ChannelClose{})
	tx.send(&protocol.TxCommit{})
	assert.Contains(t, tx.expectChannelError(protocol.PreconditionFailed), "rolled back")
	assert.Equal(t, 1, other.ready("q"))
}
