package stomp

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
)

// listenForOrders is listen with a queue a that is ordered, and has a dedup window.
func listenForOrders(t *testing.T, settings jms.Config, cfg Config) *Listener {
	l := listen(t, settings, cfg)
	require.NoError(t, l.node.DeclareQueue("a", jms.QueueConfig{Ordered: true, DedupWindow: time.Hour, RetryDelay: time.Millisecond}))
	return l
}

func TestAReceiptTellsOfARepeat(t *testing.T) {
	l := listenForOrders(t, jms.Config{}, Config{})
	c := dial(t, l).login("")
	for _, step := range []struct{ headers, repeats string }{
		{"skein_id:x", ""},
		{"skein_id:x", "1"},
		{"skein_id:x skein_allow_repeat:false", "1"},
		{"skein_id:x skein_allow_repeat:True", ""},
		{"message-id:x", ""}, // a client may have copied it from a MESSAGE
	} {
		receipt := c.say("SEND destination:/queue/a receipt:r " + step.headers).expect("RECEIPT")
		assert.Equal(t, step.repeats, receipt.Get("skein_repeats"), step.headers)
	}
	c.say("SUBSCRIBE id:1 destination:/queue/a")
	for range 3 {
		for _, h := range c.expect("MESSAGE").Headers {
			assert.NotContains(t, h.Name, "allow_repeat")
		}
	}
	c.say("SEND destination:/queue/a skein_allow_repeat:please").refused("write true or false")
}

func TestTheReceiptOfACommitNamesItsRepeats(t *testing.T) {
	l := listenForOrders(t, jms.Config{}, Config{})
	const send = "SEND destination:/queue/a transaction:t skein_id:"
	c := dial(t, l).login("").say("SEND destination:/queue/a skein_id:old,one", "BEGIN transaction:t", send+"old,one", send+"new", send+"new")
	receipt := c.say("COMMIT transaction:t receipt:r").expect("RECEIPT")
	assert.Equal(t, []string{"2", "old%2Cone,new"}, []string{receipt.Get("skein_repeats"), receipt.Get("skein_repeat_ids")})
	messages, _ := depth(l, "a")
	assert.EqualValues(t, 2, messages)
}

func TestAReceiptListsOnlyTheIDsThatFitAHeader(t *testing.T) {
	receipt := receiptFrame("r")
	addRepeats(receipt, slices.Repeat([]string{strings.Repeat("\n", 1000)}, 10))
	assert.Equal(t, "10", receipt.Get("skein_repeats"))
	assert.Len(t, strings.Split(receipt.Get("skein_repeat_ids"), ","), 2)
	_, err := receipt.Encode(frame.V10)
	assert.NoError(t, err)
}

func TestOnlyTheIDsOfAnUnknownBrokerMayBeReused(t *testing.T) {
	for server, want := range map[string]bool{"Skein": false, "ActiveMQ/5.17.2": false, "RabbitMQ/3.10.8": false, "ActiveMQ-Artemis/2.30": true, "": true} {
		d := dialectOf(frame.New("CONNECTED", "server", server))
		assert.Equal(t, want, d.mayReuseID(frame.New("MESSAGE", "message-id", "12")), server)
		assert.False(t, d.mayReuseID(frame.New("MESSAGE", "message-id", "12", "skein_id", "order-1")), server)
	}
}
