package stomp

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
)

// order sends to the queue a. The first letter of each body is its message group.
func (c *typist) order(bodies ...string) *typist {
	c.t.Helper()
	for i, body := range bodies {
		c.do(fmt.Sprintf("SEND destination:/queue/a JMSXGroupID:%s priority:%d|%s", body[:1], i%10, body))
	}
	return c
}

// expectBodies expects messages with these bodies, in any order, and returns the last.
func (c *typist) expectBodies(want ...string) (last *frame.Frame) {
	c.t.Helper()
	var got []string
	for range want {
		last = c.expect("MESSAGE")
		got = append(got, string(last.Body))
	}
	assert.ElementsMatch(c.t, want, got)
	return last
}

func TestAGroupComesInOrderInEachMode(t *testing.T) {
	var bodies []string
	for i := range 30 {
		bodies = append(bodies, "a"+strconv.Itoa(i))
	}
	for _, headers := range []string{"ack:auto", "ack:client", "ack:client-individual", "ack:client prefetch-count:1"} {
		c := dial(t, listenForOrders(t, jms.Config{}, Config{})).login("").order(bodies...).say("SUBSCRIBE id:1 destination:/queue/a " + headers)
		for _, body := range bodies {
			if m := c.expectBodies(body); m.Has("ack") {
				c.say("ACK id:" + m.Get("ack"))
			}
		}
	}
}

func TestACumulativeAckOrNackCoversOneMessageOfEachGroup(t *testing.T) {
	c := dial(t, listenForOrders(t, jms.Config{}, Config{})).login("").order("a1", "a2", "a3", "b1", "b2", "b3")
	last := c.say("SUBSCRIBE id:1 destination:/queue/a ack:client").expectBodies("a1", "b1")
	last = c.say("NACK id:"+last.Get("ack")).expectBodies("a1", "b1")
	last = c.say("ACK id:"+last.Get("ack")).expectBodies("a2", "b2")
	c.say("NACK requeue:false id:"+last.Get("ack")).expectBodies("a3", "b3")
}

func TestAGroupGoesOnOnlyOnceItsAckIsCommitted(t *testing.T) {
	c := dial(t, listenForOrders(t, jms.Config{}, Config{})).login("").order("a1", "a2")
	ack := "ACK transaction:t id:" + c.say("SUBSCRIBE id:1 destination:/queue/a ack:client-individual").expectBodies("a1").Get("ack")
	c.say("BEGIN transaction:t", ack, "ABORT transaction:t", "BEGIN transaction:t", ack)
	c.say("SEND destination:/queue/a|alone").expectBodies("alone")
	c.say("COMMIT transaction:t").expectBodies("a2")
}

func TestAnotherClientTakesUpAGroupWhereALostOneLeftIt(t *testing.T) {
	l := listenForOrders(t, jms.Config{}, Config{})
	const subscribe = "SUBSCRIBE id:1 destination:/queue/a ack:client"
	lost := dial(t, l).login("").order("a1", "a2")
	lost.say(subscribe).expectBodies("a1")
	c := dial(t, l).login("")
	c.do(subscribe)
	assert.NoError(t, lost.raw.Close())
	c.say("ACK id:" + c.expectBodies("a1").Get("ack")).expectBodies("a2")
}
