package amqp

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func (c *rawClient) selectConfirms() { call[*protocol.ConfirmSelectOk](c, &protocol.ConfirmSelect{}) }

func TestAReturnComesBeforeItsConfirmAndLaterMessagesGoOn(t *testing.T) {
	for name, m := range map[string]*protocol.BasicPublish{
		"no queue":   {RoutingKey: " q", Mandatory: true},
		"no binding": {Exchange: "amq.direct", RoutingKey: "q", Mandatory: true},
	} {
		t.Run(name, func(t *testing.T) {
			withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
				c.selectConfirms()
				sent := protocol.Properties{Flags: protocol.HasType, Type: "order"}
				c.publishWith(m, sent, "back")
				c.publish("q", "stored")

				returned := expect[*protocol.BasicReturn](c)
				assert.Equal(t, &protocol.BasicReturn{ReplyCode: 312, ReplyText: "NO_ROUTE", Exchange: m.Exchange, RoutingKey: m.RoutingKey}, returned)
				properties, body := c.content()
				assert.Equal(t, sent, properties)
				assert.Equal(t, "back", body)
				c.expectConfirms(2)
				assert.Equal(t, 1, c.ready("q"))
				assert.EqualValues(t, 1, r.Stats().Unroutable)
			})
		})
	}
}

func TestAReturnHasNoBCC(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		copies := protocol.Array(protocol.String("missing"))
		headers := protocol.Table{{Name: "CC", Value: copies}, {Name: "BCC", Value: copies}}
		c.publishWith(&protocol.BasicPublish{Mandatory: true}, protocol.Properties{Flags: protocol.HasHeaders, Headers: protocol.TableValue(headers)}, "")
		expect[*protocol.BasicReturn](c)
		properties, _ := c.content()
		assert.Equal(t, protocol.TableValue(headers[:1]), properties.Headers)
	})
}

func TestADeadCopyRecordsItsKeyThoughThatNamedNoQueue(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		c.declare("copy", protocol.Field{Name: "x-max-length", Value: protocol.Int(0)},
			protocol.Field{Name: "x-dead-letter-exchange", Value: protocol.String("")},
			protocol.Field{Name: "x-dead-letter-routing-key", Value: protocol.String("q")})
		headers := protocol.TableValue(protocol.Table{{Name: "CC", Value: protocol.Array(protocol.String("copy"))}})
		c.publishWith(&protocol.BasicPublish{RoutingKey: "missing"}, protocol.Properties{Flags: protocol.HasHeaders, Headers: headers}, "")
		call[*protocol.BasicGetOk](c, &protocol.BasicGet{Queue: "q"})
		properties, _ := c.content()
		assert.Contains(t, properties.Headers.String(), `"routing-keys":["missing","copy"]`)
	})
}

func TestMessagesKeepTheirOrderWhicheverWayTheyTakeToAQueue(t *testing.T) {
	withQueue(t, func(_ *testing.T, _ *rig, c *rawClient) {
		call[*protocol.QueueBindOk](c, &protocol.QueueBind{Queue: "q", Exchange: "amq.fanout"})
		var bodies []string
		for i := range 3000 {
			bodies = append(bodies, strconv.Itoa(i))
			c.publishWith(&protocol.BasicPublish{Exchange: []string{"", "amq.fanout"}[i%2], RoutingKey: "q"}, protocol.Properties{}, bodies[i])
			c.publishWith(&protocol.BasicPublish{Exchange: "amq.topic"}, protocol.Properties{}, "unroutable")
		}
		c.consume(protocol.BasicConsume{Queue: "q"})
		c.receive(bodies...)
	})
}

func TestOnlyTheMessageThatOverflowsIsNacked(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		c.declare("one", protocol.Field{Name: "x-max-length", Value: protocol.Int(1)}, protocol.Field{Name: "x-overflow", Value: protocol.String("reject-publish")})
		c.selectConfirms()
		c.publish("one", "fits", "does not")
		c.publish("q", "elsewhere")
		assert.Equal(t, &protocol.BasicAck{DeliveryTag: 1}, expect[*protocol.BasicAck](c))
		assert.Equal(t, &protocol.BasicNack{DeliveryTag: 2}, expect[*protocol.BasicNack](c))
		assert.Equal(t, &protocol.BasicAck{DeliveryTag: 3}, expect[*protocol.BasicAck](c))
		assert.EqualValues(t, 1, r.Stats().Dropped)
	})
}

func TestARefusalByARuleOrByInterceptClosesTheChannelAfterTheEarlierConfirms(t *testing.T) {
	node := jms.Config{
		Authorize: func(a jms.Access) error {
			if a.Action == jms.ActionSend && a.Destination == "queue:private" {
				return errors.New("not yours")
			}
			return nil
		},
		Intercept: func(from jms.Access, _ *codec.Message) error {
			if from.Destination == "queue:checked" {
				return errors.New("not valid")
			}
			return nil
		},
	}
	copyTo := protocol.Properties{Flags: protocol.HasHeaders, Headers: protocol.TableValue(protocol.Table{{Name: "BCC", Value: protocol.Array(protocol.String("private"))}})}
	for _, refused := range []struct {
		queue      string
		properties protocol.Properties
		code       protocol.Code
		cause      string
	}{
		{queue: "private", code: protocol.AccessRefused, cause: "not yours"},
		{queue: "q", properties: copyTo, code: protocol.AccessRefused, cause: "not yours"},
		{queue: "checked", code: protocol.PreconditionFailed, cause: "not valid"},
	} {
		withRig(t, node, Config{}, func(t *testing.T, r *rig) {
			c := r.connect()
			for _, queue := range []string{"q", "private", "checked"} {
				c.declare(queue)
			}
			c.selectConfirms()
			c.publish("q", "stored")
			c.publishWith(&protocol.BasicPublish{RoutingKey: refused.queue}, refused.properties, "refused")
			c.expectConfirms(1)
			assert.Contains(t, c.expectChannelError(refused.code), refused.cause)
			c = c.open(1)
			assert.Equal(t, []int{1, 0, 0}, []int{c.ready("q"), c.ready("private"), c.ready("checked")})
		})
	}
}

func TestABodyPastTheLimitIsRefusedAtItsHeader(t *testing.T) {
	withRig(t, jms.Config{}, Config{MaxMessageSize: 300_000}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.declare("q")
		largest := strings.Repeat("x", 300_000)
		c.publish("q", largest)
		c.get("q", largest)

		header, _ := contentFrames(largest + "x")
		c.write(append(methodFrame(1, &protocol.BasicPublish{RoutingKey: "q"}), header...))
		assert.Contains(t, c.expectChannelError(protocol.PreconditionFailed), "larger than configured max size 300000")
	})
}

func TestUnfinishedMessagesOfAConnectionAreBoundedTogether(t *testing.T) {
	withRig(t, jms.Config{}, Config{MaxMessageSize: jms.MaxMessageSize}, func(_ *testing.T, r *rig) {
		c, body := r.connect(), make([]byte, 350*(maxFrame-protocol.FrameOverhead))
		channels := []*rawClient{c, c.open(2), c.open(3)}
		for _, ch := range channels {
			frames := protocol.AppendContent(methodFrame(ch.channel, &protocol.BasicPublish{}), ch.channel, []byte{0, 0}, body, maxFrame)
			_, _ = c.conn.Write(frames[:len(frames)-maxFrame]) // all but the last, unless the node hangs up first
		}
		c.expectConnectionError(protocol.ResourceError)
	})
}

func withFullQueue(t *testing.T, test func(*testing.T, *rig, *rawClient)) {
	t.Helper()
	node := jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"small": {MaxMessages: 1}}}}
	withRig(t, node, Config{}, func(t *testing.T, r *rig) {
		c := r.connect()
		c.selectConfirms()
		c.publish("small", "first")
		c.expectConfirms(1)
		c.publish("small", "second")
		assert.Contains(t, expect[*protocol.ConnectionBlocked](c).Reason, "queue:small is full")
		assert.Equal(t, 1, r.Stats().Blocked)
		test(t, r, c)
	})
}

func TestAFullQueueBlocksAConnectionWhichCanStillMakeRoom(t *testing.T) {
	withFullQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		time.Sleep(time.Hour)
		c.expectNothing()
		c.send(&protocol.BasicAck{DeliveryTag: c.get("small", "first").DeliveryTag})
		expect[*protocol.ConnectionUnblocked](c)
		c.expectConfirms(2)
		c.get("small", "second")
		assert.Zero(t, r.Stats().Blocked)
	})
}

func TestABlockedClientThatGoesIsNoticedThoughItIsNotRead(t *testing.T) {
	withFullQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		time.AfterFunc(time.Minute, func() { _ = c.conn.Close() })
		header, body := contentFrames("more")
		message := slices.Concat(methodFrame(1, &protocol.BasicPublish{RoutingKey: "small"}), header, body)
		_, err := c.conn.Write(bytes.Repeat(message, 10_000))
		require.Error(t, err, "the node must stop reading")

		time.Sleep(10 * time.Second)
		stats := r.Stats()
		assert.Zero(t, stats.Connections+stats.Blocked)
		assert.Greater(t, stats.Dropped, uint64(1000))
	})
}

func TestCloseWaitsForTheMessagesThatAreBlocked(t *testing.T) {
	withFullQueue(t, func(_ *testing.T, r *rig, c *rawClient) {
		c.on(0).send(&protocol.ConnectionClose{})
		c.expectNothing()
		other := r.connect()
		other.send(&protocol.BasicAck{DeliveryTag: other.get("small", "first").DeliveryTag})
		expect[*protocol.ConnectionUnblocked](c)
		c.expectConfirms(2)
		expect[*protocol.ConnectionCloseOk](c)
		other.get("small", "second")
	})
}
