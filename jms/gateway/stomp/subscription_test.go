package stomp

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestEachModeAcknowledgesWhatItShould(t *testing.T) {
	for mode, left := range map[string]int64{"auto": 0, "client": 1, "client-individual": 2} {
		l := listen(t, jms.Config{}, Config{})
		c := dial(t, l).login("").say(slices.Repeat([]string{"SEND destination:/Queue/a+|x"}, 3)...)
		c.do("SUBSCRIBE id:1 destination:/queue/a ack:" + mode)
		_, second, _ := c.expect("MESSAGE"), c.expect("MESSAGE"), c.expect("MESSAGE")
		if mode != "auto" {
			c.say("ACK id:" + second.Get("ack"))
		}
		c.do("DISCONNECT")
		messages, held := depth(l, "a")
		assert.Equal(t, []any{left, 0}, []any{messages, held}, mode)
	}
}

func TestThePrefetchSizeBoundsWhatIsUnacknowledged(t *testing.T) {
	c := dial(t, listen(t, jms.Config{}, Config{})).login("").say("SEND destination:/queue/a|1", "SEND destination:/queue/a|2")
	first := c.say("SUBSCRIBE id:1 destination:/queue/a ack:client activemq.prefetchSize:1").expect("MESSAGE")
	c.do("SEND destination:/queue/b")
	assert.Equal(t, "2", string(c.say("NACK requeue:false id:"+first.Get("ack")).expect("MESSAGE").Body))
	c.do("SEND destination:/queue/b")
	dead := c.say("SUBSCRIBE id:2 destination:/queue/dead-letters").expect("MESSAGE")
	assert.Equal(t, []string{"1", "refused by a STOMP client"}, []string{string(dead.Body), dead.Get("skein_dead_reason")})
}

func TestWhatWasSentBeforeAHangUpIsStored(t *testing.T) {
	l := listen(t, jms.Config{Dir: t.TempDir()}, Config{})
	c := dial(t, l).login("").say(slices.Repeat([]string{"SEND destination:/queue/a|x"}, 5000)...)
	require.NoError(t, c.say("BEGIN transaction:t", "SEND destination:/queue/a transaction:t").raw.Close())
	require.Eventually(t, func() bool { return l.Stats().Connections == 0 }, time.Minute, time.Millisecond)
	messages, _ := depth(l, "a")
	assert.Equal(t, int64(5000), messages)
}

func TestReceiptsKeepTheOrderOfTheirFrames(t *testing.T) {
	c := dial(t, listen(t, jms.Config{Dir: t.TempDir()}, Config{})).login("")
	for i := range 200 {
		c.say("SEND destination:/queue/" + "ab"[i%2:i%2+1] + " persistent:" + strconv.FormatBool(i%3 == 0) + " receipt:" + strconv.Itoa(i))
	}
	for i := range 200 {
		assert.Equal(t, strconv.Itoa(i), c.expect("RECEIPT").Get("receipt-id"))
	}
}

func TestATransactionOutlastsItsSubscription(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	c := dial(t, l).login("").say("SEND destination:/queue/a", "SEND destination:/queue/a", "SUBSCRIBE id:1 destination:/queue/a ack:client")
	first, _ := c.expect("MESSAGE"), c.expect("MESSAGE")
	c.say("BEGIN transaction:t", "ACK transaction:t id:"+first.Get("ack"), "UNSUBSCRIBE id:1").do("COMMIT transaction:t")
	messages, held := depth(l, "a")
	assert.Equal(t, []any{int64(1), 0}, []any{messages, held})
}

func TestADurableSubscriptionCollectsUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	l := listen(t, jms.Config{Dir: t.TempDir()}, Config{})
	const subscribe = "SUBSCRIBE id:1 destination:/topic/news.> activemq.subscriptionName:s"
	c := dial(t, l).login("client-id:c")
	c.do(subscribe)
	dial(t, l).login("client-id:c").say(subscribe).refused("has a consumer")
	c.do("DISCONNECT")
	c = dial(t, l).login("client-id:c").say("SEND destination:/topic/news.eu.oil|71")
	assert.Equal(t, "/topic/news.eu.oil", c.say(subscribe).expect("MESSAGE").Get("destination"))
	c.do("UNSUBSCRIBE id:1 activemq.subscriptionName:s")
	assert.Len(t, l.node.Stats().Queues, 2)
}

func TestRepliesReachOnlyTheirRequester(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	asker := dial(t, l).login("").say("SEND destination:/queue/a reply-to:/temp-queue/r correlation-id:7", "SUBSCRIBE id:1 destination:/temp-queue/r")
	server := dial(t, l).login("")
	replyTo := server.say("SUBSCRIBE id:1 destination:/queue/a").expect("MESSAGE").Get("reply-to")
	dial(t, l).login("").say("SUBSCRIBE id:1 destination:" + replyTo).refused("another client's")
	server.say("SEND destination:" + replyTo + "|tea")
	reply := asker.expect("MESSAGE")
	assert.Equal(t, []string{"/temp-queue/r", "tea"}, []string{reply.Get("destination"), string(reply.Body)})

	asker.do("DISCONNECT")
	assert.Len(t, l.node.Stats().Queues, 2)
	server.say("SEND destination:" + replyTo + "|late").do("SEND destination:/queue/b")
	assert.Equal(t, uint64(1), l.Stats().Dropped)
}

func TestAPropertyCannotPassForAHeader(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	m := codec.Text("tea")
	m.SetProperty("ack", codec.StringValue("x\nredelivered:true"))
	require.NoError(t, l.node.Send(soon(t), jms.Queue("a"), m))
	dial(t, l).login("accept-version:1.0").say("SUBSCRIBE destination:/queue/a")
	f := dial(t, l).login("")
	require.Eventually(t, func() bool { n, _ := depth(l, "dead-letters"); return n == 1 }, time.Minute, time.Millisecond)
	got := f.say("SUBSCRIBE id:1 destination:/queue/dead-letters").expect("MESSAGE")
	assert.Contains(t, got.Get("skein_dead_reason"), "STOMP 1.0 cannot carry")
	assert.Equal(t, []any{"x\nredelivered:true", false, false}, []any{got.Get("skein_property_ack"), got.Has("ack"), got.Has("redelivered")})
}

func TestOnlyALostConnectionUsesADeliveryAndOnlyOfItsOldestMessage(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	dial(t, l).login("").say("SEND destination:/queue/a", "SEND destination:/queue/a").do("DISCONNECT")
	for _, round := range []struct{ counts, end string }{{"11", "UNSUBSCRIBE id:1"}, {"11", "DISCONNECT"}, {"11", ""}, {"21", ""}} {
		c := dial(t, l).login("").say("SUBSCRIBE id:1 destination:/queue/a ack:client")
		assert.Equal(t, round.counts, c.expect("MESSAGE").Get("JMSXDeliveryCount")+c.expect("MESSAGE").Get("JMSXDeliveryCount"))
		if round.end != "" {
			c.do(round.end)
		}
		require.NoError(t, c.raw.Close())
		require.Eventually(t, func() bool { _, held := depth(l, "a"); return held == 0 }, time.Minute, time.Millisecond)
	}
}

func TestAnIDThatLooksLikeAnAckHeaderSettlesItsOwnMessage(t *testing.T) {
	c := dial(t, listen(t, jms.Config{}, Config{})).login("accept-version:1.1").say("SEND destination:/queue/a|first", "SEND destination:/queue/a skein_id:1@0")
	const subscribe = "SUBSCRIBE id:0 destination:/queue/a ack:client-individual"
	c.say(subscribe).expect("MESSAGE")
	c.expect("MESSAGE")
	assert.Equal(t, "first", string(c.say("ACK subscription:0 message-id:1@0", "UNSUBSCRIBE id:0", subscribe).expect("MESSAGE").Body))
}

func TestAClientMayNameANewReplyQueueForEachRequest(t *testing.T) {
	c := dial(t, listen(t, jms.Config{}, Config{})).login("")
	for i := range 2 * maxTemporaries {
		c.say("SUBSCRIBE id:1 destination:/temp-queue/" + strconv.Itoa(i)).do("UNSUBSCRIBE id:1")
	}
}

func TestATemporaryQueueLastsUntilItsLastSubscriptionEnds(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	c := dial(t, l).login("").say("SUBSCRIBE id:1 destination:/temp-queue/r", "SUBSCRIBE id:2 destination:/Temp-Queue/r")
	c.do("UNSUBSCRIBE id:1")
	assert.Len(t, l.node.Stats().Queues, 3)
	c.do("UNSUBSCRIBE id:2")
	assert.Len(t, l.node.Stats().Queues, 2)
}

func TestAnUrgentMessageIsTheNextAfterAFullWindow(t *testing.T) {
	for header, window := range map[string]int{"activemq.prefetchSize:1": 1, "prefetch-count:1": 1, "prefetch-count:2": 2, "activemq.prefetchSize:25": 25} {
		for _, inTransaction := range []string{"", " transaction:t"} {
			onFakeClock(t, func(t *testing.T, l *Listener) {
				require.NoError(t, l.node.DeclareQueue("a", jms.QueueConfig{}))
				c := pipe(t, l).login("").say(slices.Repeat([]string{"SEND destination:/queue/a|bulk"}, 200)...)
				c.say("BEGIN transaction:t", "SUBSCRIBE id:1 destination:/queue/a ack:client-individual "+header)
				var held []string
				for range window {
					held = append(held, c.expect("MESSAGE").Get("ack"))
				}
				for i := range 100 { // quickly, so that the consumer would fetch ahead
					held = append(held, c.say("ACK id:"+held[i]+inTransaction).expect("MESSAGE").Get("ack"))
				}
				c.do("SEND destination:/queue/a priority:9|urgent")
				assert.Equal(t, "urgent", string(c.say("ACK id:"+held[100]).expect("MESSAGE").Body), header)
			})
		}
	}
}

func TestACommitOrAnAbortLeavesTheWindowAsItWas(t *testing.T) {
	for end, held := range map[string]int{"COMMIT": 2, "ABORT": 5} {
		onFakeClock(t, func(t *testing.T, l *Listener) {
			require.NoError(t, l.node.DeclareQueue("a", jms.QueueConfig{}))
			c := pipe(t, l).login("").say(slices.Repeat([]string{"SEND destination:/queue/a"}, 20)...)
			c.say("BEGIN transaction:t", "SUBSCRIBE id:1 destination:/queue/a ack:client-individual prefetch-count:2")
			acks := []string{c.expect("MESSAGE").Get("ack"), c.expect("MESSAGE").Get("ack")}
			for i := range 3 {
				acks = append(acks, c.say("ACK transaction:t id:"+acks[i]).expect("MESSAGE").Get("ack"))
			}
			c.do(end + " transaction:t")
			time.Sleep(time.Second)
			_, unacknowledged := depth(l, "a")
			assert.Equal(t, held, unacknowledged, end)
			c.do("SEND destination:/queue/a") // and no MESSAGE comes before its receipt
		})
	}
}

func TestAnAbortAfterUnsubscribingGivesTheMessagesBackUncounted(t *testing.T) {
	const subscribe = "SUBSCRIBE id:1 destination:/queue/solo ack:client-individual"
	l := listen(t, jms.Config{}, Config{})
	require.NoError(t, l.node.DeclareQueue("solo", jms.QueueConfig{Exclusive: true}))
	c := dial(t, l).login("").say("SEND destination:/queue/solo|claimed", "SEND destination:/queue/solo|held", subscribe)
	claimed, _ := c.expect("MESSAGE"), c.expect("MESSAGE")
	c.say("BEGIN transaction:t", "ACK transaction:t id:"+claimed.Get("ack")).do("UNSUBSCRIBE id:1")

	next := dial(t, l).login("").say(subscribe)
	next.expectBodies("held") // the transaction does not keep the queue
	c.do("ABORT transaction:t")
	assert.Equal(t, "1", next.expectBodies("claimed").Get("JMSXDeliveryCount"))
}

func TestATransactionOutlastsItsSubscriptionToATopic(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	c := dial(t, l).login("")
	m := c.say("SUBSCRIBE id:1 destination:/topic/news ack:client", "SEND destination:/topic/news").expect("MESSAGE")
	c.say("BEGIN transaction:t", "ACK transaction:t id:"+m.Get("ack"), "SEND destination:/queue/a transaction:t|done", "UNSUBSCRIBE id:1").do("COMMIT transaction:t")
	assert.Equal(t, "done", bodies(t, l))
}

func TestAnAcknowledgementBehindARefusedSendSettlesNothing(t *testing.T) {
	l := listen(t, jms.Config{}, Config{})
	require.NoError(t, l.node.Declare(jms.Resources{Exchanges: map[string]jms.ExchangeConfig{"unbound": {}}}))
	c := dial(t, l).login("")
	m := c.say("SEND destination:/queue/a|work", "SUBSCRIBE id:1 destination:/queue/a ack:client").expect("MESSAGE")
	c.say("SEND destination:/exchange/unbound", "ACK id:"+m.Get("ack")).refused("unbound")
	dial(t, l).login("").say("SUBSCRIBE id:1 destination:/queue/a").expectBodies("work")
}
