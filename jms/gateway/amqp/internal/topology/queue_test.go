package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestDeclarePurgeAndDeleteCountMessages(t *testing.T) {
	c := newClient(t)
	fill := func() {
		for range 3 {
			require.NoError(t, c.send("", "q", nil))
		}
	}
	require.Equal(t, &protocol.QueueDeclareOk{Queue: "q"}, c.do(durable()))
	fill()
	require.Equal(t, &protocol.QueueDeclareOk{Queue: "q", MessageCount: 3}, c.do(durable()))
	require.Equal(t, &protocol.QueuePurgeOk{MessageCount: 3}, c.do(&protocol.QueuePurge{Queue: "q"}))
	fill()
	require.Equal(t, &protocol.QueueDeleteOk{MessageCount: 3}, c.do(&protocol.QueueDelete{Queue: "q"}))
	require.Equal(t, &protocol.QueueDeleteOk{}, c.do(&protocol.QueueDelete{Queue: "q", IfEmpty: true}, &protocol.QueueDelete{Queue: "q"}))
	c.refused(&protocol.QueuePurge{Queue: "q"}, "NOT_FOUND - no queue 'q' in vhost '/'")
	require.Nil(t, c.do(&protocol.QueueDeclare{Queue: "q", NoWait: true}))
}

func TestDeleteSaysWhichConditionFailed(t *testing.T) {
	c := newClient(t)
	both := &protocol.QueueDelete{IfEmpty: true, IfUnused: true}
	c.do(durable())
	require.NoError(t, c.send("", "q", nil))
	c.refused(both, "PRECONDITION_FAILED - queue 'q' in vhost '/' not empty")
	c.do(&protocol.QueuePurge{})
	consumer := c.consume("q")
	require.Equal(t, &protocol.QueueDeclareOk{Queue: "q", ConsumerCount: 1}, c.do(durable()))
	c.refused(both, "PRECONDITION_FAILED - queue 'q' in vhost '/' in use")
	consumer.Cancel()
	c.do(both)
	c.refused(&protocol.QueueDeclare{Queue: "q", Passive: true}, "NOT_FOUND")
}

func TestEmptyNameAndKeyMeanTheLastQueue(t *testing.T) {
	c := newClient(t)
	c.refused(&protocol.QueueBind{Exchange: "amq.direct"}, "NOT_FOUND - no previously declared queue")
	other := c.do(&protocol.QueueDeclare{}).(*protocol.QueueDeclareOk).Queue
	name := c.do(&protocol.QueueDeclare{}).(*protocol.QueueDeclareOk).Queue
	require.Regexp(t, `^amq\.gen-[\w-]{22}$`, name)
	require.NotEqual(t, other, name)
	destination, err := c.Queue("")
	require.NoError(t, err)
	require.Equal(t, "queue:"+name, destination)

	c.do(&protocol.QueueBind{Exchange: "amq.direct"})
	require.True(t, c.routes("amq.direct", name, nil))
	require.False(t, c.routes("amq.direct", "", nil))
	c.refused(&protocol.QueueDeclare{Passive: true}, "NOT_FOUND - no queue '' in vhost '/'")
	c.refused(&protocol.QueueDeclare{Queue: name}, "ACCESS_REFUSED - queue name '"+name+"' contains reserved prefix 'amq.*'")
}

func TestNamesCountExactlyButForLineEnds(t *testing.T) {
	c := newClient(t)
	require.Equal(t, &protocol.QueueDeclareOk{Queue: " q "}, c.do(&protocol.QueueDeclare{Queue: " q\r\n "}))
	c.refused(&protocol.QueueDeclare{Queue: "q", Passive: true}, "NOT_FOUND")
	c.refused(&protocol.QueueDeclare{Queue: "a\nmq.x"}, "ACCESS_REFUSED")
	c.do(&protocol.QueueBind{Queue: " q \n", Exchange: "amq.direct\r"}, &protocol.QueueDelete{Queue: "\n q "})
	c.refused(&protocol.QueuePurge{Queue: " q "}, "NOT_FOUND - no queue ' q ' in vhost '/'")
}

func TestExclusiveQueueIsLockedToOtherConnections(t *testing.T) {
	node := open(t, jms.Config{}) // it needs no directory, even if it is declared as durable
	owner, other := connect(t, node, ""), connect(t, node, "")
	exclusive := &protocol.QueueDeclare{Queue: "q", Exclusive: true, Durable: true}
	const locked = "RESOURCE_LOCKED - cannot obtain exclusive access to locked queue 'q' in vhost '/'. It could be"
	owner.do(exclusive, &protocol.QueueDeclare{Queue: "q", Exclusive: true}, &protocol.QueueBind{Queue: "q", Exchange: "amq.direct"})
	owner.refused(&protocol.QueueDeclare{Queue: "q"}, locked)
	for _, m := range []protocol.Method{
		exclusive, &protocol.QueueDeclare{Queue: "q", Passive: true}, &protocol.QueuePurge{Queue: "q"},
		&protocol.QueueDelete{Queue: "q"}, &protocol.QueueDelete{Queue: "q", IfUnused: true},
		&protocol.QueueBind{Queue: "q", Exchange: "amq.topic"}, &protocol.QueueUnbind{Queue: "q", Exchange: "amq.direct"},
	} {
		other.refused(m, locked)
	}
	other.do(&protocol.QueueUnbind{Queue: "q", Exchange: "amq.topic"}) // there is no such binding
	owner.Session.Close()
	other.do(&protocol.QueueDeclare{Queue: "q"})
	other.refused(exclusive, locked)
}

func TestDurableDeclarationNeedsADirectory(t *testing.T) {
	c := connect(t, open(t, jms.Config{}), "")
	for _, m := range []protocol.Method{durable(), &protocol.ExchangeDeclare{Exchange: "x", Type: "direct", Durable: true}} {
		c.refused(m, "PRECONDITION_FAILED")
		_, err := c.Handle(t.Context(), m)
		require.ErrorContains(t, err, "has no directory")
	}
	c.do(&protocol.ExchangeDeclare{Exchange: "amq.topic", Type: "topic", Durable: true})
}

func TestDeclaringAReplyQueueTellsWhetherItsRequesterIsThere(t *testing.T) {
	node := open(t, jms.Config{})
	requester, responder := connect(t, node, ""), connect(t, node, worker)
	destination, err := requester.Session.Temporary(wire.QueuePrefix, wire.Queue{})
	require.NoError(t, err)
	name := envelope.Name(destination)
	for _, name := range []string{envelope.ReplyTo, name} {
		require.Equal(t, &protocol.QueueDeclareOk{Queue: name, ConsumerCount: 1}, responder.do(&protocol.QueueDeclare{Queue: name}))
	}
	requester.Session.Close()
	responder.refused(&protocol.QueueDeclare{Queue: name}, "NOT_FOUND - no queue '"+name+"'")
	responder.refused(&protocol.QueueDeclare{Queue: envelope.ReplyTo + "-and-more"}, "NOT_FOUND")
}

func TestClosedNodeAsksTheClientToConnectAgain(t *testing.T) {
	node := open(t, jms.Config{})
	c := connect(t, node, "")
	c.refused(&protocol.QueueBindOk{}, "COMMAND_INVALID")
	require.NoError(t, node.Close())
	c.refused(&protocol.QueueDeclare{Queue: "q"}, "CONNECTION_FORCED")
}
