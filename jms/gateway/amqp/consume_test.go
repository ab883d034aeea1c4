package amqp

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func (c *rawClient) qos(count uint16, global bool) {
	call[*protocol.BasicQosOk](c, &protocol.BasicQos{PrefetchCount: count, Global: global})
}

func TestMessagesBeyondThePrefetchStayInTheQueue(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		c.publish("q", "1", "2", "3", "4", "5")
		c.qos(2, false)
		c.consume(protocol.BasicConsume{Queue: "q"})
		c.receive("1", "2")
		c.qos(100, false) // which is for later consumers
		c.expectNothing()
		assert.Equal(t, 3, c.ready("q"))

		c.send(&protocol.BasicAck{DeliveryTag: 2})
		c.receive("3")
		c.expectNothing()
		c.send(&protocol.BasicAck{DeliveryTag: 3, Multiple: true})
		c.receive("4", "5")
	})
}

func TestAGlobalPrefetchBoundsAChannelsConsumersTogetherAndCanGrow(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		c.declare("other")
		c.qos(2, true)
		c.consume(protocol.BasicConsume{Queue: "q"})
		c.consume(protocol.BasicConsume{Queue: "other"})
		c.publish("q", "1", "2")
		c.receive("1", "2")
		c.publish("other", "3", "4")
		c.expectNothing()
		assert.Equal(t, 2, c.ready("other"))

		c.send(&protocol.BasicAck{DeliveryTag: 1})
		c.receive("3")
		c.expectNothing()
		c.send(&protocol.BasicQos{PrefetchCount: 3, Global: true})
		c.expectAmong(&protocol.BasicQosOk{}, &protocol.BasicDeliver{})
	})
}

func TestAConsumersPrefetchLiftsTheGlobalOne(t *testing.T) {
	withQueue(t, func(_ *testing.T, _ *rig, c *rawClient) {
		c.qos(1, true)
		c.qos(2, false)
		c.consume(protocol.BasicConsume{Queue: "q"})
		c.publish("q", "1", "2", "3")
		c.receive("1", "2")
		c.expectNothing()
	})
}

// expectAmong reads methods of some types, in any order, and passes over their content.
func (c *rawClient) expectAmong(wanted ...protocol.Method) {
	c.t.Helper()
	var want, got []string
	for _, m := range wanted {
		want = append(want, m.Name())
	}
	for len(got) < len(want) {
		if f := c.next(); f.Type == protocol.FrameMethod {
			m, err := protocol.ParseMethod(f.Payload)
			require.NoError(c.t, err)
			got = append(got, m.Name())
		}
	}
	assert.ElementsMatch(c.t, want, got)
}

func TestAConsumerWithNoAcknowledgementsHasNoWindow(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		c.qos(1, false)
		c.qos(1, true)
		c.publish("q", "1", "2", "3")
		c.consume(protocol.BasicConsume{Queue: "q", NoAck: true})
		c.receive("1", "2", "3")
		synctest.Wait()
		assert.Zero(t, r.node.Stats().Queues[0].Messages)
		c.send(&protocol.BasicAck{DeliveryTag: 1})
		c.expectChannelError(protocol.PreconditionFailed)
	})
}

func TestDeliveriesCanBeSettledAfterTheirConsumerIsCancelled(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		c.publish("q", "done", "again")
		tag := c.consume(protocol.BasicConsume{Queue: "q", Exclusive: true})
		c.receive("done", "again")
		call[*protocol.BasicCancelOk](c, &protocol.BasicCancel{ConsumerTag: tag})
		assert.Equal(t, &protocol.QueueDeclareOk{Queue: "q"}, c.look("q"))

		c.consume(protocol.BasicConsume{Queue: "q", ConsumerTag: tag})
		c.send(&protocol.BasicAck{DeliveryTag: 1})
		c.send(&protocol.BasicReject{DeliveryTag: 2, Requeue: true})
		assert.True(t, c.receive("again").Redelivered)
		c.expectNothing()
	})
}

func TestARequeuedMessageKeepsItsPlaceHoweverOftenItComes(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		c.publish("q", "first", "second")
		c.qos(1, false)
		c.consume(protocol.BasicConsume{Queue: "q"})
		began := time.Now()
		for range 50 {
			c.send(&protocol.BasicNack{DeliveryTag: c.receive("first").DeliveryTag, Requeue: true})
		}
		assert.Zero(t, time.Since(began))
		c.receive("first")
		time.Sleep(24 * time.Hour) // no deadline applies
		c.expectNothing()
		c.send(&protocol.BasicRecoverAsync{Requeue: true})
		c.send(&protocol.BasicReject{DeliveryTag: c.receive("first").DeliveryTag})
		c.receive("second")
	})
}

func TestAConsumerIsToldWhenItsQueueIsDeletedAndDoesNotComeBackWithIt(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		c.publish("q", "held")
		tag := c.consume(protocol.BasicConsume{Queue: "q"})
		c.receive("held")
		other := r.connect()
		other.send(&protocol.QueueDelete{Queue: "q", NoWait: true})
		other.declare("q")
		assert.Equal(t, &protocol.BasicCancel{ConsumerTag: tag, NoWait: true}, expect[*protocol.BasicCancel](c))

		c.send(&protocol.BasicAck{DeliveryTag: 1})
		assert.Zero(t, c.look("q").ConsumerCount)
	})
}

func TestAConsumerThatCannotStartGetsRabbitMQsCode(t *testing.T) {
	withQueue(t, func(_ *testing.T, r *rig, c *rawClient) {
		c.consume(protocol.BasicConsume{Queue: "q", ConsumerTag: "mine", Exclusive: true})
		call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: "owned", Exclusive: true})
		other := r.connect()
		for code, m := range map[protocol.Code]*protocol.BasicConsume{
			protocol.NotFound:           {Queue: "missing"},
			protocol.AccessRefused:      {Queue: "q"},
			protocol.ResourceLocked:     {Queue: "owned"},
			protocol.PreconditionFailed: {Queue: "q", Arguments: protocol.Table{{Name: "x-stream-offset", Value: protocol.String("first")}}},
		} {
			other.send(m)
			other.expectChannelError(code)
			other.open(1)
		}
		c.send(&protocol.BasicConsume{Queue: "owned", ConsumerTag: "mine"})
		c.expectConnectionError(protocol.NotAllowed)
	})
}

func TestARefusedConsumerLeavesAnAutoDeleteQueueAlone(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		single := protocol.Table{{Name: "x-single-active-consumer", Value: protocol.Bool(true)}}
		call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: "single", AutoDelete: true, Arguments: single})
		c.publish("single", "kept")
		c.send(&protocol.BasicConsume{Queue: "single", Exclusive: true})
		c.expectChannelError(protocol.AccessRefused)
		c.open(1)
		assert.Equal(t, 1, c.ready("single"))
	})
}

func TestGetCountsWhatIsLeftAndIsNoConsumer(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: "brief", AutoDelete: true})
		c.publish("brief", "1", "2")
		assert.EqualValues(t, 1, c.get("brief", "1").MessageCount)
		assert.Zero(t, c.get("", "2").MessageCount)
		call[*protocol.BasicGetEmpty](c, &protocol.BasicGet{Queue: "brief"})
		call[*protocol.ChannelCloseOk](c, &protocol.ChannelClose{})
		assert.Equal(t, &protocol.QueueDeclareOk{Queue: "brief", MessageCount: 2}, c.open(1).look("brief"))
	})
}

func TestDirectRepliesComeFromAMQPAndGoServersAndEndWithTheirConsumer(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		tag := c.consume(protocol.BasicConsume{Queue: envelope.ReplyTo, NoAck: true})
		for range 2 {
			c.publishWith(&protocol.BasicPublish{RoutingKey: "q"}, protocol.Properties{Flags: protocol.HasReplyTo, ReplyTo: envelope.ReplyTo}, "ask")
		}
		c.look("q")

		server := r.connect()
		call[*protocol.BasicGetOk](server, &protocol.BasicGet{Queue: "q", NoAck: true})
		request, _ := server.content()
		server.publish(request.ReplyTo, "from AMQP")
		assert.Equal(t, request.ReplyTo, c.receive("from AMQP").RoutingKey)

		consumer, err := r.node.Consume(t.Context(), jms.Queue("q"), jms.ConsumerConfig{})
		require.NoError(t, err)
		d, err := consumer.Receive(t.Context())
		require.NoError(t, err)
		require.NoError(t, r.node.Reply(t.Context(), d.Message, codec.Text("from Go")))
		c.receive("from Go")

		server.send(&protocol.BasicGet{Queue: request.ReplyTo})
		server.expectChannelError(protocol.AccessRefused)

		call[*protocol.BasicCancelOk](c, &protocol.BasicCancel{ConsumerTag: tag})
		assert.ErrorIs(t, r.node.Reply(t.Context(), d.Message, codec.Text("late")), jms.ErrNotFound)
	})
}

func TestAMessageThatAMQPCannotCarryIsNeverLost(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		require.NoError(t, r.node.DeclareQueue("native", jms.QueueConfig{}))
		unfit := codec.Text("unfit")
		unfit.Type = strings.Repeat("x", 256)
		for _, queue := range []string{"native", "q"} {
			require.NoError(t, r.node.Send(t.Context(), jms.Queue(queue), unfit))
			require.NoError(t, r.node.Send(t.Context(), jms.Queue(queue), codec.Text("fit")))
		}
		c.get("native", "fit")
		assert.Equal(t, 1, c.ready("dead-letters"))

		c.consume(protocol.BasicConsume{Queue: "q", NoAck: true}) // which would drop a dead letter
		assert.Contains(t, c.expectChannelError(protocol.PreconditionFailed), "does not fit AMQP")
		assert.Equal(t, 2, c.open(1).ready("q"))
	})
}

func TestAMessageWhoseHeadersFitNoFrameIsDeadLettered(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		require.NoError(t, r.node.DeclareQueue("native", jms.QueueConfig{}))
		large := codec.Text("large")
		large.SetProperty("h", codec.StringValue(strings.Repeat("x", maxFrame)))
		require.NoError(t, r.node.Send(t.Context(), jms.Queue("native"), large))
		call[*protocol.BasicGetEmpty](c, &protocol.BasicGet{Queue: "native"})
		assert.Equal(t, 1, c.ready("dead-letters"))
	})
}

func TestTheLedgerAgreesWithAListOfTags(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var l ledger
		var unsettled []uint64
		var taken []entry
		t.Repeat(map[string]func(*rapid.T){
			"issue": func(*rapid.T) { unsettled = append(unsettled, l.issue(1)) },
			"take": func(t *rapid.T) {
				tag, multiple := rapid.Uint64Range(0, l.lastTag+1).Draw(t, "tag"), rapid.Bool().Draw(t, "multiple")
				known := multiple && tag == 0 || slices.Contains(unsettled, tag)
				var want, got []uint64
				unsettled = slices.DeleteFunc(unsettled, func(other uint64) bool {
					covered := known && (other == tag || multiple && (other < tag || tag == 0))
					if covered {
						want = append(want, other)
					}
					return covered
				})
				entries, found := l.take(tag, multiple)
				for _, e := range entries {
					got = append(got, e.tag)
				}
				require.Equal(t, known, found)
				require.Equal(t, want, got)
				taken = append(taken, entries...)
			},
			"restore": func(*rapid.T) {
				for _, e := range taken {
					unsettled = append(unsettled, e.tag)
				}
				slices.Sort(unsettled)
				l.restore(taken)
				taken = nil
			},
			"": func(t *rapid.T) { require.Len(t, unsettled, len(l.entries)-l.gaps) },
		})
	})
}

func TestAMessageThatAClientHeldIsMarkedAsRedeliveredAfterARestart(t *testing.T) {
	node := jms.Config{Dir: t.TempDir()}
	r := newRig(t, node, Config{})
	c := r.connect()
	call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: "q", Durable: true})
	c.publish("q", "held", "untouched")
	assert.False(t, c.get("q", "held").Redelivered)
	require.NoError(t, r.node.Close())

	c = newRig(t, node, Config{}).connect()
	assert.True(t, c.get("q", "held").Redelivered)
	assert.False(t, c.get("q", "untouched").Redelivered)
}
