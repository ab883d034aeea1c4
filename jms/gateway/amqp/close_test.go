package amqp

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

var singleActive = protocol.Field{Name: "x-single-active-consumer", Value: protocol.Bool(true)}

func TestTheNextActiveConsumerBeginsWithWhatTheLastOneHeld(t *testing.T) {
	for name, leave := range map[string]func(*rawClient){
		"channel":    func(c *rawClient) { c.send(&protocol.ChannelClose{}) },
		"connection": func(c *rawClient) { c.on(0).send(&protocol.ConnectionClose{}) },
		"error":      func(c *rawClient) { c.send(&protocol.BasicAck{DeliveryTag: 9}) },
		"lost":       func(c *rawClient) { _ = c.conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			withQueue(t, func(_ *testing.T, r *rig, c *rawClient) {
				c.declare("turns", singleActive)
				c.publish("turns", "1", "2", "3")
				c.qos(2, false)
				c.consume(protocol.BasicConsume{Queue: "turns"})
				c.receive("1", "2")
				next := r.connect()
				next.consume(protocol.BasicConsume{Queue: "turns"})
				leave(c)
				next.receive("1", "2", "3")
			})
		})
	}
}

func TestAClosingConnectionGetsNoneOfItsOwnMessagesAgain(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		const channels = 200
		for i := range uint16(channels) {
			ch := c.open(2 + i)
			ch.declare(strconv.Itoa(int(i)))
			ch.publish(strconv.Itoa(int(i)), "held")
			ch.get("", "held")
			ch.open(1000 + i).consume(protocol.BasicConsume{Queue: strconv.Itoa(int(i)), NoAck: true})
		}
		call[*protocol.ConnectionCloseOk](c.on(0), &protocol.ConnectionClose{})
		other := r.connect()
		for i := range channels {
			assert.Equal(t, 1, other.ready(strconv.Itoa(i)))
		}
	})
}

func TestAConnectionCloseThatCrossesTheNodesIsAnswered(t *testing.T) {
	withQueue(t, func(_ *testing.T, _ *rig, c *rawClient) {
		c.write(slices.Concat(methodFrame(1, &protocol.ChannelFlow{}), methodFrame(0, &protocol.ConnectionClose{})))
		expect[*protocol.ConnectionClose](c)
		expect[*protocol.ConnectionCloseOk](c)
		c.expectEnd()
	})
	withQueue(t, func(_ *testing.T, r *rig, c *rawClient) {
		go r.Close()
		expect[*protocol.ConnectionClose](c)
		call[*protocol.ConnectionCloseOk](c.on(0), &protocol.ConnectionClose{})
		c.expectEnd()
	})
}

func TestAClientThatFreezesBeforeAnAnswerLosesWhatItHeld(t *testing.T) {
	withQueue(t, func(t *testing.T, r *rig, other *rawClient) {
		other.publish("q", "held")
		other.look("q") // which follows the message
		c := r.connectWith(startOk("", ""), protocol.ConnectionTuneOk{Heartbeat: 6})
		c.get("q", "held")
		c.stopReading()
		c.send(&protocol.BasicQos{})
		time.Sleep(minWriteTimeout - time.Second)
		assert.Zero(t, other.ready("q"))
		time.Sleep(5 * time.Second)
		assert.Equal(t, 1, other.ready("q"))
		assert.Equal(t, 1, r.Stats().Connections)
	})
}

func TestTheHeadersOfUnfinishedMessagesCountTowardsTheirBound(t *testing.T) {
	withQueue(t, func(_ *testing.T, _ *rig, c *rawClient) {
		large := protocol.Properties{Flags: protocol.HasHeaders, Headers: protocol.TableValue(protocol.Table{{Name: "h", Value: protocol.String(strings.Repeat("x", 130_000))}})}
		properties := large.Append(nil)
		for number := uint16(2); int(number-2)*len(properties) <= maxHeld; number++ {
			c.open(number)
			frames := protocol.AppendContent(methodFrame(number, &protocol.BasicPublish{}), number, properties, []byte{0}, maxFrame)
			c.write(frames[:len(frames)-1-protocol.FrameOverhead])
		}
		c.expectConnectionError(protocol.ResourceError)
	})
}

func TestAClientIsUnblockedThoughItsLastMessageWentThroughDuringAWrite(t *testing.T) {
	withFullQueue(t, func(t *testing.T, r *rig, c *rawClient) {
		c.publish("small", "third")
		resume, other := c.stopReading(), r.connect()
		makeRoom := func(body string) {
			other.send(&protocol.BasicAck{DeliveryTag: other.get("small", body).DeliveryTag})
			synctest.Wait()
		}
		time.Sleep(probeInterval) // the probe is the write
		makeRoom("first")
		resume()
		c.gate <- struct{}{}
		synctest.Wait()
		makeRoom("second")
		resume()
		time.Sleep(time.Minute)
		assert.Zero(t, r.Stats().Blocked)
	})
}
