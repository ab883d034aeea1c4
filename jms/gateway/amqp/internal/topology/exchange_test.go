package topology_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func TestServersOwnExchangesAreProtected(t *testing.T) {
	c := newClient(t)
	c.do(durable())
	for _, m := range []protocol.Method{
		&protocol.ExchangeDeclare{Type: "direct"}, &protocol.ExchangeDeclare{Passive: true}, &protocol.ExchangeDelete{Exchange: "\n"},
		&protocol.QueueBind{Queue: "q"}, &protocol.QueueUnbind{Queue: "q"}, &protocol.ExchangeBind{Source: "amq.direct"},
	} {
		c.refused(m, "ACCESS_REFUSED - operation not permitted on the default exchange")
	}
	c.refused(&protocol.ExchangeDeclare{Exchange: "amq.mine", Type: "direct"}, "ACCESS_REFUSED - exchange name 'amq.mine' contains reserved prefix")
	c.refused(&protocol.ExchangeDelete{Exchange: "amq.direct"}, "ACCESS_REFUSED - deletion of system exchange 'amq.direct' in vhost '/' not allowed")
	c.do(&protocol.ExchangeDeclare{Exchange: "amq.match", Type: "headers", Durable: true})
	c.refused(&protocol.ExchangeDeclare{Exchange: "amq.match", Type: "headers"}, inequivalent+"'durable'")
}

func TestExchangeOfAnUnknownTypeIsRefused(t *testing.T) {
	c := newClient(t)
	c.refused(&protocol.ExchangeDeclare{Exchange: "x"}, "PRECONDITION_FAILED - unknown exchange type ''")
	c.refused(&protocol.ExchangeDeclare{Exchange: "x", Type: "x-delayed-message"}, "PRECONDITION_FAILED - unknown exchange type 'x-delayed-message': Skein supports")
	c.refused(&protocol.ExchangeDeclare{Exchange: "x", Passive: true}, "NOT_FOUND - no exchange 'x' in vhost '/'")
}

func TestInternalExchangeTakesMessagesOnlyFromAnother(t *testing.T) {
	c := newClient(t)
	c.do(durable(), &protocol.ExchangeDeclare{Exchange: "x", Type: "fanout", Internal: true}, &protocol.QueueBind{Exchange: "x"})
	c.refused(&protocol.ExchangeDeclare{Exchange: "x", Type: "fanout"}, inequivalent+"'internal'")
	require.EqualError(t, c.Refusal(c.send("x", "", nil), "exchange:x"), "ACCESS_REFUSED - cannot publish to internal exchange 'x' in vhost '/'")
	c.do(&protocol.ExchangeBind{Source: "amq.direct", Destination: "x", RoutingKey: " k\xff"})
	require.True(t, c.routes("amq.direct", " k\xff", nil))
	c.do(&protocol.ExchangeUnbind{Source: "amq.direct", Destination: "x", RoutingKey: " k\xff"})
	require.False(t, c.routes("amq.direct", " k\xff", nil))
}

func TestAlternateExchangeMayComeLater(t *testing.T) {
	c := newClient(t)
	declare := func(name string, alternate any) *protocol.ExchangeDeclare {
		return &protocol.ExchangeDeclare{Exchange: name, Type: "fanout", Arguments: table("alternate-exchange", alternate)}
	}
	c.refused(declare("x", 1), "PRECONDITION_FAILED - invalid type 'long' for arg 'alternate-exchange' in exchange 'x'")
	c.do(declare("x", " y"))
	require.False(t, c.routes("x", "", nil))
	c.do(declare(" y", " y"), durable(), &protocol.QueueBind{Exchange: " y"})
	require.True(t, c.routes("x", "", nil))
}

func TestBindingKeepsItsExchangeInUse(t *testing.T) {
	c := newClient(t)
	nothing := table("x-match", "any")
	c.do(durable(), &protocol.ExchangeDeclare{Exchange: "x", Type: "headers", AutoDelete: true}, &protocol.QueueBind{Exchange: "x", Arguments: nothing})
	c.refused(&protocol.ExchangeDelete{Exchange: "x", IfUnused: true}, "PRECONDITION_FAILED - exchange 'x' in vhost '/' in use")
	unbind := &protocol.QueueUnbind{Exchange: "x", Arguments: nothing}
	c.do(unbind)
	c.refused(&protocol.ExchangeDeclare{Exchange: "x", Passive: true}, "NOT_FOUND")
	c.do(unbind, &protocol.ExchangeDelete{Exchange: "x"})
}

func TestBindNamesTheEndThatIsMissing(t *testing.T) {
	c := newClient(t)
	bad := table("x-match", "some")
	c.refused(&protocol.QueueBind{Queue: "q", Exchange: "x"}, "NOT_FOUND - no exchange 'x'")
	c.refused(&protocol.QueueBind{Queue: "q", Exchange: "amq.match", Arguments: bad}, "NOT_FOUND - no queue 'q'")
	c.refused(&protocol.ExchangeBind{Source: "amq.match", Destination: "y"}, "NOT_FOUND - no exchange 'y'")
	c.do(durable(), &protocol.QueueUnbind{Exchange: "amq.match", Arguments: bad}, &protocol.QueueBind{Exchange: "amq.direct", Arguments: bad})
	c.refused(&protocol.QueueBind{Exchange: "amq.match", Arguments: bad}, `PRECONDITION_FAILED - Invalid x-match field value <<"some">>`)
	c.refused(&protocol.QueueBind{Exchange: "amq.match", Arguments: table("x-match", 1)}, "PRECONDITION_FAILED - Invalid x-match field type long")
}

func TestHeadersBindingsMatchAsRabbitMQs(t *testing.T) {
	c := newClient(t)
	c.do(durable())
	messages := []protocol.Table{nil, table("a", 1), table("a", "1"), table("a", 1, "b", true), table("x-c", 1), table("a", nil)}
	for _, test := range []struct {
		arguments protocol.Table
		takes     string // a mark for each of the messages
	}{
		{nil, "++++++"},
		{table("x-match", "any"), "------"},
		{table("a", 1), "-+-+--"},
		{table("a", nil), "-+++-+"},
		{table("x-match", "any", "a", nil, "b", nil), "-+++-+"},
		{table("b", nil), "---+--"},
		{table("x-match", "all", "a", 1, "b", true), "---+--"},
		{table("x-match", "any", "a", "1", "b", true), "--++--"},
		{table("x-match", "all", "x-c", 1), "++++++"},
		{table("x-match", "any", "x-c", 1), "------"},
		{table("x-match", "all-with-x", "x-c", 1), "----+-"},
		{table("x-match", "any-with-x", "x-c", 1, "b", true), "---++-"},
	} {
		c.do(&protocol.QueueBind{Exchange: "amq.match", Arguments: test.arguments})
		for i, headers := range messages {
			require.Equal(t, test.takes[i] == '+', c.routes("amq.match", "", headers), "%v with %v", test.arguments, headers)
		}
		c.do(&protocol.QueueUnbind{Exchange: "amq.match", Arguments: test.arguments})
	}
}
