package amqp

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

func methodFrame(channel uint16, m protocol.Method) []byte {
	return protocol.AppendMethod(nil, channel, m)
}

// contentFrames returns the header frame and the body frame of a message on channel 1.
func contentFrames(body string) (header, rest []byte) {
	all := protocol.AppendContent(nil, 1, []byte{0, 0}, []byte(body), 0)
	return all[:protocol.ContentOverhead+2], all[protocol.ContentOverhead+2:]
}

func TestAFrameOutOfPlaceClosesTheConnectionWithItsCode(t *testing.T) {
	publish := methodFrame(1, &protocol.BasicPublish{RoutingKey: "q"})
	header, body := contentFrames("one")
	_, longBody := contentFrames("three")
	for name, bad := range map[string]struct {
		frames [][]byte
		code   protocol.Code
	}{
		"an unknown type":          {[][]byte{{9, 0, 0, 0, 0, 0, 0, 0xce}}, protocol.FrameError},
		"a wrong end":              {[][]byte{{8, 0, 0, 0, 0, 0, 0, 0}}, protocol.FrameError},
		"a huge size":              {[][]byte{{3, 0, 1, 0xff, 0xff, 0xff, 0xff}}, protocol.FrameError},
		"a heartbeat on a channel": {[][]byte{{8, 0, 1, 0, 0, 0, 0, 0xce}}, protocol.UnexpectedFrame},
		"a header with no publish": {[][]byte{header}, protocol.UnexpectedFrame},
		"a body with no header":    {[][]byte{publish, body}, protocol.UnexpectedFrame},
		"two headers":              {[][]byte{publish, header, header}, protocol.UnexpectedFrame},
		"a method inside content":  {[][]byte{publish, header, publish}, protocol.UnexpectedFrame},
		"too long a body":          {[][]byte{publish, header, longBody}, protocol.FrameError},
		"a channel that is closed": {[][]byte{methodFrame(2, &protocol.BasicQos{})}, protocol.ChannelError},
		"a second open":            {[][]byte{methodFrame(1, &protocol.ChannelOpen{})}, protocol.ChannelError},
		"a channel's method on 0":  {[][]byte{methodFrame(0, &protocol.BasicQos{})}, protocol.ChannelError},
		"too high a channel":       {[][]byte{methodFrame(maxChannels+1, &protocol.ChannelOpen{})}, protocol.NotAllowed},
		"a server's method":        {[][]byte{methodFrame(1, &protocol.BasicQosOk{})}, protocol.CommandInvalid},
		"immediate":                {[][]byte{methodFrame(1, &protocol.BasicPublish{Immediate: true})}, protocol.NotImplemented},
		"a prefetch size":          {[][]byte{methodFrame(1, &protocol.BasicQos{PrefetchSize: 1})}, protocol.NotImplemented},
		"flow off":                 {[][]byte{methodFrame(1, &protocol.ChannelFlow{})}, protocol.NotImplemented},
		"recover with no requeue":  {[][]byte{methodFrame(1, &protocol.BasicRecover{})}, protocol.NotImplemented},
	} {
		t.Run(name, func(t *testing.T) {
			withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
				c.write(slices.Concat(bad.frames...))
				c.expectConnectionError(bad.code)
				assert.Zero(t, r.connect().ready("q"))
				assert.EqualValues(t, 1, r.Stats().Errors)
			})
		})
	}
}

func TestHeartbeatsGoOutAndASilentClientLosesWhatItHeld(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, other *rawClient) {
		other.publish("q", "one")
		other.look("q") // which follows the message
		c := r.connectWith(startOk("", ""), protocol.ConnectionTuneOk{Heartbeat: 6})
		c.get("q", "one")
		for range 10 {
			time.Sleep(6 * time.Second)
			require.NotEmpty(t, c.frames, "a heartbeat in each interval")
			c.expectNothing()
			c.write(protocol.AppendHeartbeat(nil))
		}
		assert.Zero(t, other.ready("q"))

		began := time.Now()
		c.expectEnd()
		assert.InDelta(t, 15, time.Since(began).Seconds(), 1)
		assert.True(t, other.get("q", "one").Redelivered)
	})
}

func TestCloseIsAnsweredOnceAllThatCameBeforeIsDone(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		call[*protocol.QueueDeclareOk](c, &protocol.QueueDeclare{Queue: "mine", Exclusive: true})
		c.publish("q", "held")
		c.get("q", "held")
		c.publish("q", "last")
		call[*protocol.ConnectionCloseOk](c.on(0), &protocol.ConnectionClose{})

		queues := r.node.Stats().Queues
		require.Len(t, queues, 1)
		assert.EqualValues(t, 2, queues[0].Messages)
		assert.Zero(t, queues[0].Unacknowledged)
		c.expectEnd()
		synctest.Wait()
		assert.Equal(t, Stats{}, r.Stats())
	})
}

func TestAListenerThatClosesForcesItsClientsOffAndCountsNoDelivery(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		c.publish("q", "one")
		c.consume(protocol.BasicConsume{Queue: "q"})
		c.receive("one")
		require.NoError(t, r.Close())
		c.expectConnectionError(protocol.ConnectionForced)

		consumer, err := r.node.Consume(t.Context(), jms.Queue("q"), jms.ConsumerConfig{})
		require.NoError(t, err)
		d, err := consumer.Receive(t.Context())
		require.NoError(t, err)
		assert.Equal(t, 1, d.DeliveryCount)
	})
}

func TestAChannelErrorSparesTheOtherChannelsAndFreesItsNumber(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		other := c.open(2)
		c.publish("q", "held")
		c.get("q", "held")
		c.publishWith(&protocol.BasicPublish{Exchange: "nowhere"}, protocol.Properties{}, "lost")
		c.publish("q", "too late")
		assert.Equal(t, "NOT_FOUND - no exchange 'nowhere' in vhost '/'", c.expectChannelError(protocol.NotFound))

		assert.Equal(t, 1, other.ready("q"))
		assert.Equal(t, Stats{Connections: 1, Channels: 1, Errors: 1, Dropped: 2}, r.Stats())
		assert.EqualValues(t, 1, c.open(1).get("q", "held").DeliveryTag)
	})
}

func TestClosesThatCrossAreBothAnswered(t *testing.T) {
	withQueue(t, func(t *testing.T, _ *rig, c *rawClient) {
		c.send(&protocol.BasicAck{DeliveryTag: 7})
		c.send(&protocol.ChannelClose{})
		assert.Contains(t, c.expectChannelError(protocol.PreconditionFailed), "unknown delivery tag 7")
		expect[*protocol.ChannelCloseOk](c)
		assert.Zero(t, c.open(1).ready("q"))
	})
}

// FuzzConversation sends any bytes after a login. The node must neither panic nor hang.
func FuzzConversation(f *testing.F) {
	header, body := contentFrames("one")
	message := slices.Concat(methodFrame(1, &protocol.BasicPublish{RoutingKey: "q", Mandatory: true}), header, body)
	consume, ack := methodFrame(1, &protocol.BasicConsume{Queue: "q"}), methodFrame(1, &protocol.BasicAck{Multiple: true})
	f.Add(slices.Concat(methodFrame(1, &protocol.ConfirmSelect{}), message, consume, ack, methodFrame(1, &protocol.ChannelClose{})))
	f.Add(slices.Concat(methodFrame(1, &protocol.TxSelect{}), message, methodFrame(1, &protocol.TxCommit{}), methodFrame(1, &protocol.BasicGet{Queue: "q"}), ack))
	f.Add(slices.Concat(methodFrame(1, &protocol.QueueBind{Queue: "q", Exchange: "amq.topic", RoutingKey: "#"}), consume, methodFrame(1, &protocol.QueueDelete{Queue: "q"})))
	f.Fuzz(func(t *testing.T, frames []byte) {
		withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
			_, _ = c.conn.Write(frames) // the node may hang up first
			require.NoError(t, c.conn.Close())
			time.Sleep(time.Minute)
			stats := r.Stats()
			assert.Zero(t, stats.Connections+stats.Channels+stats.Blocked)
		})
	})
}
