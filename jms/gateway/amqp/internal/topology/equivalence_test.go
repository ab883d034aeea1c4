package topology_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const inequivalent = "PRECONDITION_FAILED - inequivalent arg "

func TestSecondDeclarationMustBeEquivalent(t *testing.T) {
	c := newClient(t)
	const label = " for queue 'q' in vhost '/': "
	c.do(durable("x-max-length", 5))
	c.refused(&protocol.QueueDeclare{Queue: "q"}, inequivalent+"'durable'"+label+"received 'false' but current is 'true'")
	c.refused(&protocol.QueueDeclare{Queue: "q", Durable: true, AutoDelete: true}, inequivalent+"'auto_delete'")
	c.refused(durable(), inequivalent+"'x-max-length'"+label+"received none but current is the value '5' of type 'long'")
	c.refused(durable("x-max-length", 6), inequivalent+"'x-max-length'"+label+"received '6' but current is '5'")
	c.refused(durable("x-max-length", "5"), inequivalent+"'x-max-length'")
	c.refused(durable("x-max-length", 5, "x-queue-type", "quorum"), inequivalent+"'x-queue-type'"+label+"received 'quorum' but current is 'classic'")
	c.do(durable("mine", 1, "x-queue-type", "classic", "x-max-length", 5), &protocol.QueueDeclare{Queue: "q", Passive: true})

	// One client library sends an integer in 16 bits, and another in 64.
	var narrow protocol.Properties
	require.NoError(t, narrow.Parse("\x20\x00\x00\x00\x00\x05\x01ns\x00\x05"))
	fields, _ := narrow.Headers.AsTable()
	c.do(durable("x-max-length", fields[0].Value))
}

func TestDeclarationsAreStoredInAFixedFormAndOutlastARestart(t *testing.T) {
	cfg := jms.Config{Dir: t.TempDir()}
	queue := durable("x-single-active-consumer", true, "mine", 1, "x-dead-letter-exchange", "a b=\xff", "x-queue-type", "quorum", "x-max-length", 5)
	exchange := &protocol.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true, Arguments: table("alternate-exchange", "")}
	node := open(t, cfg)
	connect(t, node, "").do(queue, exchange, &protocol.QueueDeclare{Queue: "brief"}, &protocol.QueueBind{Queue: "q", Exchange: "amq.direct"})
	require.NoError(t, node.Close())

	c := connect(t, open(t, cfg), "")
	require.Equal(t, "durable x-dead-letter-exchange=longstr:a+b%3D%FF x-max-length=long:5 x-single-active-consumer=bool:true x-queue-type=longstr:quorum",
		c.queue("q").Arguments)
	c.refused(&protocol.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true}, inequivalent+"'alternate-exchange'")
	c.do(queue, exchange)
	c.refused(&protocol.QueueDeclare{Queue: "brief", Passive: true}, "NOT_FOUND")
	require.True(t, c.routes("amq.direct", "", nil))
}

func TestAnyTwoStringsAreEquivalentOnlyIfEqual(t *testing.T) {
	c := connect(t, open(t, jms.Config{}), "")
	declare := func(key string) *protocol.QueueDeclare {
		return &protocol.QueueDeclare{Queue: "q", Arguments: table("x-dead-letter-exchange", key, "x-dead-letter-routing-key", key)}
	}
	text := rapid.SliceOfN(rapid.SampledFrom([]byte(" +%20=:a\n\x00\xff")), 0, 4)
	rapid.Check(t, func(t *rapid.T) {
		first, second := string(text.Draw(t, "first")), string(text.Draw(t, "second"))
		c.do(&protocol.QueueDelete{Queue: "q"}, declare(first), declare(first))
		_, err := c.Handle(c.t.Context(), declare(second))
		require.Equal(t, first == second, err == nil, err)
	})
}

func TestWhatGoDeclaredIsEquivalentUnlessAskedToDiffer(t *testing.T) {
	c := connect(t, open(t, jms.Config{Dir: t.TempDir(), Resources: jms.Resources{
		Queues:    map[string]jms.QueueConfig{"q": {MaxLength: 5, MaxAge: time.Second, Overflow: jms.RejectNew, DeadLetterExchange: "x"}},
		Exchanges: map[string]jms.ExchangeConfig{"x": {Kind: "topic", Alternate: "y"}, "y": {Storage: jms.Transient}},
	}}), "")
	before := c.queue("q")
	c.do(durable(), durable("x-queue-type", "quorum"), durable("x-queue-mode", "lazy"))
	c.do(durable("x-max-length", 5, "x-message-ttl", 1000, "x-overflow", "reject-publish", "x-dead-letter-exchange", "x",
		"x-delivery-limit", 9, "x-max-priority", 9, "x-single-active-consumer", false))
	for name, value := range map[string]any{
		"x-max-length": 6, "x-max-length-bytes": 0, "x-message-ttl": 0, "x-expires": 1, "x-overflow": "drop-head", "x-dead-letter-exchange": "",
		"x-dead-letter-routing-key": "", "x-delivery-limit": 10, "x-max-priority": 0, "x-single-active-consumer": true,
	} {
		c.refused(durable(name, value), inequivalent+"'"+name+"'")
	}
	c.refused(&protocol.QueueDeclare{Queue: "q"}, inequivalent+"'durable'")
	c.refused(durable("x-queue-type", "stream"), "PRECONDITION_FAILED - invalid arg 'x-queue-type'")
	require.Equal(t, before, c.queue("q"))

	c.do(&protocol.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true}, &protocol.ExchangeDeclare{Exchange: "y", Type: "direct"})
	c.do(&protocol.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true, Arguments: table("alternate-exchange", "y")})
	c.refused(&protocol.ExchangeDeclare{Exchange: "x", Type: "topic", Durable: true, Arguments: table("alternate-exchange", "z")}, inequivalent)
	c.refused(&protocol.ExchangeDeclare{Exchange: "x", Type: "fanout", Durable: true}, inequivalent+"'type'")
}

func TestClientThatMayNotDeclareCanRepeatADeclaration(t *testing.T) {
	node := open(t, jms.Config{Dir: t.TempDir()})
	setUp := []protocol.Method{
		durable("x-max-length", 5), &protocol.ExchangeDeclare{Exchange: "x", Type: "direct"}, &protocol.QueueBind{Queue: "q", Exchange: "x", RoutingKey: "k"},
	}
	connect(t, node, "").do(setUp...)
	c := connect(t, node, worker)
	c.do(setUp...)
	c.refused(durable(), inequivalent)
	for _, m := range []protocol.Method{
		&protocol.QueueDeclare{Queue: "new"}, &protocol.QueueDelete{Queue: "q"}, &protocol.QueuePurge{Queue: "q"},
		&protocol.ExchangeDeclare{Exchange: "new", Type: "direct"}, &protocol.ExchangeDelete{Exchange: "x"},
		&protocol.QueueBind{Queue: "q", Exchange: "x", RoutingKey: "new"}, &protocol.QueueUnbind{Queue: "q", Exchange: "x", RoutingKey: "k"},
	} {
		c.refused(m, "ACCESS_REFUSED - access to ")
	}
	require.True(t, c.routes("x", "k", nil))
	require.False(t, c.routes("x", "new", nil))
}

// A describer fails the test with a nil dereference if it is asked for anything else.
type describer struct {
	session.Session
	real  session.Session
	calls int
}

func (d *describer) Describe(ctx context.Context, destination string) (session.Description, error) {
	d.calls++
	return d.real.Describe(ctx, destination)
}

func TestSecondDeclarationCostsOneDescribe(t *testing.T) {
	c := newClient(t)
	exchange := &protocol.ExchangeDeclare{Exchange: "x", Type: wire.Direct}
	c.do(durable(), exchange)
	counted := &describer{real: c.Session}
	c.Session = counted
	c.do(durable(), exchange)
	require.Equal(t, 2, counted.calls)
}

func TestOnlyOneOfRacingDeclarationsThatDifferSucceeds(t *testing.T) {
	node := open(t, jms.Config{Dir: t.TempDir()})
	var racers errgroup.Group
	won := make(chan int, 8)
	for i := range cap(won) {
		c := connect(t, node, "")
		racers.Go(func() error {
			_, err := c.Handle(t.Context(), durable("x-max-length", i+1))
			if err == nil {
				won <- i + 1
			}
			return err
		})
	}
	require.ErrorContains(t, racers.Wait(), inequivalent)
	require.Len(t, won, 1)
	require.EqualValues(t, <-won, connect(t, node, "").queue("q").MaxLength)
}
