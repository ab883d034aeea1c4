package topology_test

import (
	"bytes"
	"log/slog"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/ratelog"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/topology"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestArgumentsBecomeSettings(t *testing.T) {
	c := newClient(t)
	for _, test := range []struct {
		arguments []any
		change    func(*wire.Queue)
	}{
		{[]any{"x-queue-mode", "lazy", "x-queue-version", 2, "x-ha-policy", "all", "x-queue-master-locator", "random", "mine", 1}, nil},
		{[]any{"x-queue-type", "classic", "x-overflow", "drop-head", "x-max-priority", 0, "x-message-deduplication", false}, nil},
		{[]any{"x-message-ttl", 5}, func(q *wire.Queue) { q.MaxAge = 5 }},
		{[]any{"x-message-ttl", 0}, func(q *wire.Queue) { q.MaxAge = -1 }},
		{[]any{"x-expires", 3_600_000}, func(q *wire.Queue) { q.DeleteUnusedAfter = 3_600_000 }},
		{[]any{"x-max-length", 3, "x-max-length-bytes", 0}, func(q *wire.Queue) { q.MaxLength, q.MaxLengthBytes = 3, -1 }},
		{[]any{"x-max-length", 0, "x-overflow", "reject-publish"}, func(q *wire.Queue) { q.MaxLength, q.Overflow = -1, wire.RejectNew }},
		{[]any{"x-overflow", "reject-publish-dlx"}, func(q *wire.Queue) { q.Overflow = wire.DeadLetterNew }},
		{[]any{"x-max-priority", 255}, func(q *wire.Queue) { q.MaxPriority = 255 }},
		{[]any{"x-single-active-consumer", true}, func(q *wire.Queue) { q.SingleActive = true }},
		{[]any{"x-delivery-limit", 0}, func(q *wire.Queue) { q.MaxDeliveries = 1 }},
		{[]any{"x-delivery-limit", protocol.Int(math.MaxInt64)}, func(q *wire.Queue) { q.MaxDeliveries = math.MaxInt32 }},
		{[]any{"x-queue-type", "quorum"}, func(q *wire.Queue) { q.MaxDeliveries = 21 }},
		{[]any{"x-queue-type", "quorum", "x-delivery-limit", -1, "x-quorum-initial-group-size", 3}, nil},
		{[]any{"x-dead-letter-exchange", "", "x-dead-letter-routing-key", " k "}, func(q *wire.Queue) {
			q.DropDeadLetters, q.DeadLetterExchange, q.DeadLetterKey = false, wire.DefaultExchange, "amq.escaped.%20k%20"
		}},
		{[]any{"x-dead-letter-exchange", "x", "x-dead-letter-routing-key", " k "}, func(q *wire.Queue) {
			q.DropDeadLetters, q.DeadLetterExchange, q.DeadLetterKey = false, "x", " k "
		}},
		{[]any{"x-dead-letter-exchange", "~x", "x-dead-letter-routing-key", ""}, func(q *wire.Queue) {
			q.DropDeadLetters, q.DeadLetterExchange, q.EmptyDeadLetterKey = false, "amq.escaped.~x", true
		}},
	} {
		c.do(&protocol.QueueDelete{Queue: "q"}, durable())
		want := c.queue("q")
		c.do(&protocol.QueueDelete{Queue: "q"}, durable(test.arguments...), durable(test.arguments...))
		got := c.queue("q")
		want.Arguments = got.Arguments
		if test.change != nil {
			test.change(&want)
		}
		require.Equal(t, want, got, test.arguments)
	}
}

func TestQueueHasRabbitMQsDefaults(t *testing.T) {
	c := newClient(t)
	c.do(durable())
	q := c.queue("q")
	require.True(t, q.KeepExpired && q.DropDeadLetters)
	for _, off := range []int64{int64(q.MaxDeliveries), int64(q.MaxPriority), int64(q.RetryDelay), int64(q.AckTimeout)} {
		require.Negative(t, off)
	}
}

func TestArgumentsThatAreBadOrUnsupportedAreRefused(t *testing.T) {
	c := newClient(t)
	const label = "queue 'q' in vhost '/'"
	for fault, arguments := range map[string][]any{
		": {value_zero,0}":                       {"x-expires", 0},
		": {value_negative,-1}":                  {"x-message-ttl", -1},
		": {value_too_large,315360000001}":       {"x-message-ttl", protocol.Int(315_360_000_001)},
		`: "expected integer, got longstr"`:      {"x-max-length", "1"},
		`: "expected integer, got bool"`:         {"x-delivery-limit", true},
		": {max_value_exceeded,256}":             {"x-max-priority", 256},
		": invalid_overflow":                     {"x-overflow", "drop-tail"},
		": {unacceptable_type,long}":             {"x-single-active-consumer", 1},
		": routing_key_but_no_dlx_defined":       {"x-dead-letter-routing-key", "k"},
		": it has 256 bytes":                     {"x-dead-letter-exchange", strings.Repeat("x", 256)},
		`: "unsupported queue version '3'"`:      {"x-queue-version", 3},
		`: "unsupported queue type 'other'"`:     {"x-queue-type", "other"},
		" of queue type rabbit_classic_queue":    {"x-max-age", "1D"},
		" of queue type rabbit_quorum_queue":     {"x-max-priority", 5, "x-queue-type", "quorum"},
		": Skein does not support streams":       {"x-queue-type", "stream"},
		": Skein does not support it: a consume": {"x-consumer-timeout", 60_000},
		": Skein does not support it: declare":   {"x-message-deduplication", true},
		": Skein does not support it: a dead": {
			"x-dead-letter-strategy", "at-least-once", "x-queue-type", "quorum", "x-overflow", "reject-publish", "x-dead-letter-exchange", "x",
		},
	} {
		c.refused(durable(arguments...), "PRECONDITION_FAILED - invalid arg '"+arguments[0].(string)+"' for "+label+fault)
	}
	c.refused(durable("x-dead-letter-exchange", nil), "PRECONDITION_FAILED - invalid type 'void' for arg 'x-dead-letter-exchange' in "+label)
	c.refused(&protocol.QueueDeclare{Queue: "q", Passive: true}, "NOT_FOUND")
	c.do(durable())
	c.refused(durable("x-consumer-timeout", 60_000), "PRECONDITION_FAILED - invalid arg 'x-consumer-timeout'")
}

func TestQuorumQueueIsRefusedWhatRabbitMQRefusesIt(t *testing.T) {
	c := newClient(t)
	quorum := table("x-queue-type", "quorum")
	c.refused(&protocol.QueueDeclare{Queue: "q", Arguments: quorum}, "PRECONDITION_FAILED - invalid property 'non-durable' for queue 'q'")
	c.refused(&protocol.QueueDeclare{Queue: "q", Durable: true, Exclusive: true, Arguments: quorum}, "PRECONDITION_FAILED - invalid property 'exclusive-owner'")
	c.refused(&protocol.QueueDeclare{Queue: "q", Durable: true, AutoDelete: true, Arguments: quorum}, "PRECONDITION_FAILED - invalid property 'auto-delete'")
	c.refused(&protocol.QueueDeclare{Durable: true, Arguments: quorum}, "PRECONDITION_FAILED - Cannot declare a server-named queue")
	c.do(durable("x-queue-type", "quorum"))
	c.refused(&protocol.QueueDelete{IfEmpty: true}, "NOT_IMPLEMENTED - cannot delete queue 'q'")
}

func TestUnreplicatedQuorumQueuesWarnAtALimitedRate(t *testing.T) {
	c := newClient(t)
	var log bytes.Buffer
	c.Logger, c.Unreplicated = slog.New(slog.NewTextHandler(&log, nil)), new(ratelog.Limiter)
	c.do(&protocol.QueueDeclare{Queue: "classic", Durable: true, Arguments: table("x-dead-letter-exchange", "x x-queue-type=longstr:quorum")})
	require.False(t, topology.IsQuorum(new(c.queue("classic"))))
	require.Empty(t, log.String())

	c.do(durable("x-queue-type", "quorum"), durable("x-queue-type", "quorum"))
	require.True(t, topology.IsQuorum(new(c.queue("q"))))
	require.Contains(t, log.String(), "a quorum queue has only one copy")
	_, total := c.Unreplicated.Next()
	require.Equal(t, uint64(2), total, "only the declaration that created the queue counts, and this call")
}
