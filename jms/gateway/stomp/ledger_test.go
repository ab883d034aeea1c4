package stomp

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/internal/session"
)

// naming returns the headers with which a client of a version settles a message.
func naming(version string, m *frame.Frame) string {
	switch version {
	case "1.0":
		return "message-id:" + m.Get("message-id")
	case "1.1":
		return "subscription:1 message-id:" + m.Get("message-id")
	}
	return "id:" + m.Get("ack")
}

// work subscribes to the queue a, and returns the first count messages by body.
func work(t *testing.T, l *Listener, version, mode string, count int) (*typist, map[string]*frame.Frame) {
	c := dial(t, l)
	c.Version = frame.Version(version)
	c.login("accept-version:" + version).say("SUBSCRIBE id:1 destination:/queue/a ack:" + mode)
	messages := map[string]*frame.Frame{}
	for range count {
		m := c.expect("MESSAGE")
		messages[string(m.Body)] = m
	}
	return c, messages
}

// leave disconnects, and waits until the listener has given up c's messages, even after an
// ERROR.
func (c *typist) leave(lastFrames ...string) {
	c.say(append(lastFrames, "DISCONNECT receipt:r")...)
	for command := "MESSAGE"; command == "MESSAGE"; {
		f, err := c.Read()
		require.NoError(c.t, err)
		command = f.Command
	}
	require.NoError(c.t, c.raw.Close())
}

func bodies(t *testing.T, l *Listener) (all string) {
	for m, err := range l.node.Browse(soon(t), jms.Queue("a"), "") {
		require.NoError(t, err)
		text, _ := m.Text()
		all += text
	}
	return all
}

func TestALateAcknowledgementSettlesNoOtherMessage(t *testing.T) {
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		for _, mode := range []string{ackCumulative, ackIndividual} {
			for _, command := range []string{"ACK", "NACK requeue:false", "ACK transaction:t", "NACK requeue:false transaction:t"} {
				t.Run(version+" "+mode+" "+command, func(t *testing.T) {
					l := listen(t, jms.Config{}, Config{})
					dial(t, l).login("").leave("SEND destination:/queue/a|A", "SEND destination:/queue/a|B")
					old, before := work(t, l, version, mode, 2)
					old.leave("SEND destination:/queue/a priority:9|X", "SEND destination:/queue/a priority:9|Y")

					c, _ := work(t, l, version, mode, 4)
					c.leave("BEGIN transaction:t", command+" "+naming(version, before["B"]), "COMMIT transaction:t")
					// A message-id names the same message on any connection.
					want := map[string]string{"1.0": "XYA", "1.1": "XYA", "1.2": "XYAB"}[version]
					assert.Equal(t, want, bodies(t, l))
				})
			}
		}
	}
}

func TestAnAckIDFromBeforeARestartNamesNothing(t *testing.T) {
	settings := jms.Config{Dir: t.TempDir()}
	l := listen(t, settings, Config{})
	dial(t, l).login("").leave("SEND destination:/queue/a|A", "SEND destination:/queue/a|B")
	old, before := work(t, l, "1.2", ackIndividual, 2)
	old.leave("ACK id:" + before["A"].Get("ack"))
	require.NoError(t, l.node.Close())

	l = listen(t, settings, Config{})
	c, _ := work(t, l, "1.2", ackIndividual, 1)
	c.say("ACK id:" + before["A"].Get("ack")).do("SEND destination:/queue/b")
	c.say("ACK receipt:r id:" + before["A"].Get("ack")).refused("went back to its queue")
	assert.Equal(t, "B", bodies(t, l))
}

func TestACumulativeAcknowledgementCoversRedeliveredMessages(t *testing.T) {
	for _, version := range []string{"1.0", "1.1", "1.2"} {
		l := listen(t, jms.Config{}, Config{})
		dial(t, l).login("").leave("SEND destination:/queue/a|A", "SEND destination:/queue/a|B", "SEND destination:/queue/a|C")
		first, before := work(t, l, version, ackCumulative, 3)
		first.leave()
		second, between := work(t, l, version, ackCumulative, 3)
		second.leave()
		third, _ := work(t, l, version, ackCumulative, 3)
		third.leave("ACK " + naming(version, between["C"]))
		assert.Equal(t, "ABC", bodies(t, l), "an id from a redelivery is its connection's own")

		c, now := work(t, l, version, ackCumulative, 3)
		assert.Equal(t, before["A"].Get("message-id"), now["A"].Get("message-id"))
		assert.Regexp(t, "^"+before["B"].Get("message-id")+"(@ack-|$)", now["B"].Get("message-id"))
		c.leave("BEGIN transaction:t", "ACK transaction:t "+naming(version, now["A"]), "ABORT transaction:t", "ACK "+naming(version, now["B"]))
		assert.Equal(t, "C", bodies(t, l), version)
	}
}

func TestTheSubscriptionHeaderTellsTwoCopiesOfAMessageApart(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	c := dial(t, l).login("accept-version:1.1").say("SEND destination:/queue/a skein_id:same", "SEND destination:/queue/b skein_id:same")
	c.say("SUBSCRIBE id:1 destination:/queue/a ack:client").expect("MESSAGE")
	c.say("SUBSCRIBE id:2 destination:/queue/b ack:client").expect("MESSAGE")
	c.do("ACK subscription:2 message-id:same")
	inA, _ := depth(l, "a")
	inB, _ := depth(l, "b")
	assert.Equal(t, []int64{1, 0}, []int64{inA, inB})
}

func TestMessagesMayBeAcknowledgedInAnyOrder(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	sender := dial(t, l).login("")
	for i := range 10 {
		sender.do("SEND destination:/queue/a|" + strconv.Itoa(i))
	}
	c, messages := work(t, l, "1.2", ackIndividual, 10)
	for _, body := range "2709541" {
		c.do("ACK id:" + messages[string(body)].Get("ack"))
	}
	c.leave()
	assert.Equal(t, "368", bodies(t, l))
	_, again := work(t, l, "1.2", ackIndividual, 3)
	for body, m := range again {
		assert.Equal(t, "1", m.Get("JMSXDeliveryCount"), "%s was in the ledger, and so went back uncounted", body)
	}
}

func BenchmarkAcknowledgeByMessageID(b *testing.B) {
	for _, size := range []struct {
		name                  string
		subscriptions, window int
	}{{"one message held", 1, 1}, {"a full window", 1, maxWindow}, {"many subscriptions", maxSubscriptions, 10}} {
		b.Run(size.name, func(b *testing.B) {
			l := newLedger()
			var ids []string
			for range size.subscriptions {
				s := &subscription{mode: ackCumulative}
				for range size.window {
					ids = append(ids, strconv.Itoa(len(ids)))
					u, _ := l.issue(s, session.Delivery{Message: &codec.Message{ID: ids[len(ids)-1]}, Number: uint64(len(ids))})
					l.add(u)
				}
			}
			for i := 0; b.Loop(); i++ {
				taken := l.take(reference{id: ids[i%len(ids)]})[0]
				u, _ := l.issue(taken.from, session.Delivery{Message: &codec.Message{ID: taken.id}, Number: uint64(len(ids) + i + 1)})
				l.add(u)
			}
		})
	}
}
