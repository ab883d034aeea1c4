package gateway_test

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/jms/gateway/stomp"
	"github.com/skeinmq/skein/jms/gateway/xmpp"
)

// otherSide returns a node with a STOMP listener, which serves as a broker where
// there is none, and the settings for a bridge to it.
func otherSide(t *testing.T, out []gateway.Out, in []gateway.In) (*jms.Node, gateway.Config) {
	node, cert := openNode(t, jms.Config{}), testenv.NewCertificate(t)
	l, err := stomp.Listen(node, stomp.Config{Bind: []string{"tls://127.0.0.1:0"}, TLS: cert.TLS})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return node, gateway.Config{URL: strings.Replace(l.Endpoints()[0], "tls", "stomps", 1), TLS: cert.TLS, Out: out, In: in}
}

func TestATopicBridgedBothWaysHasEachMessageOnce(t *testing.T) {
	news := jms.Topic("news.eu")
	far, cfg := otherSide(t, []gateway.Out{{From: news, To: "/topic/news.eu"}}, []gateway.In{{From: "/topic/news.eu", To: news}})
	near := openNode(t, jms.Config{})
	bridge := connect(t, stomp.OpenBridge, near, cfg)
	subscribers := []*jms.Consumer{consume(t, near, news), consume(t, far, news)}
	send(t, near, news, codec.Text("near"))
	send(t, far, news, codec.Text("far"))
	await(t, bridge, func(s gateway.Stats) bool { return s == gateway.Stats{Sent: 1, Received: 1, Dropped: 2} })
	for _, s := range subscribers {
		assert.ElementsMatch(t, []string{"near", "far"}, []string{text(t, next(t, s)), text(t, next(t, s))})
		_, err := s.TryReceive(soon(t))
		assert.ErrorIs(t, err, jms.ErrEmpty)
	}
}

func TestAQueueBridgedBothWaysKeepsWhatComesIn(t *testing.T) {
	_, cfg := otherSide(t, []gateway.Out{{From: b, To: "/queue/b", Selector: "JMSPriority = 4"}}, []gateway.In{{From: "/queue/b", To: b}})
	near := openNode(t, jms.Config{})
	bridge := connect(t, stomp.OpenBridge, near, cfg)
	for i := range uint64(2) { // the first would go again before the second
		send(t, near, b, codec.Text("tea"))
		await(t, bridge, func(s gateway.Stats) bool { return s == gateway.Stats{Sent: i + 1, Received: i + 1} })
	}
	back := consume(t, near, b)
	assert.Equal(t, "teatea", text(t, next(t, back))+text(t, next(t, back)))
}

func TestALoopThroughTwoBridgesEndsInADeadLetter(t *testing.T) {
	_, out := otherSide(t, []gateway.Out{{From: b, To: "/queue/b"}}, nil)
	in := gateway.Config{Name: "in", URL: out.URL, TLS: out.TLS, In: []gateway.In{{From: "/queue/b", To: b}}}
	near := openNode(t, jms.Config{})
	connect(t, stomp.OpenBridge, near, out)
	connect(t, stomp.OpenBridge, near, in)
	send(t, near, b, codec.Text("tea"))
	assert.Contains(t, next(t, consume(t, near, dead)).DeadReason, "form a loop")
}

func TestWhatTheNodeRefusesIsDeadLettered(t *testing.T) {
	far, cfg := otherSide(t, nil, []gateway.In{{From: "/queue/b", To: b}})
	near := openNode(t, jms.Config{Intercept: func(_ jms.Access, m *codec.Message) error {
		if m.Type == "bad" {
			return errors.New("no bad ones")
		}
		return nil
	}})
	send(t, far, b, &codec.Message{Type: "bad"}, codec.Text("good"))
	connect(t, stomp.OpenBridge, near, cfg)
	assert.Contains(t, next(t, consume(t, near, dead)).DeadReason, "no bad ones")
	assert.Equal(t, "good", text(t, next(t, consume(t, near, b))))
}

func TestABadConfigNamesItsSetting(t *testing.T) {
	out := func(r gateway.Out) gateway.Config {
		return gateway.Config{Name: "n", URL: "amqp://localhost", Out: []gateway.Out{r}}
	}
	for want, err := range map[string]error{
		"url: give the user":      amqp.CheckBridge(gateway.Config{URL: "amqp://a:sesame@localhost"}),
		"scheme is amqp or amqps": amqp.CheckBridge(gateway.Config{URL: "localhost:5672"}),
		"name: ":                  amqp.CheckBridge(gateway.Config{URL: "amqp://localhost"}),
		"needs a route":           amqp.CheckBridge(gateway.Config{Name: "n", URL: "amqp://localhost"}),
		"out[1].to: ":             amqp.CheckBridge(out(gateway.Out{From: a, To: "orders"})),
		"out[1].from: an exch":    amqp.CheckBridge(out(gateway.Out{From: jms.Exchange("e"), To: "queue:q"})),
		"out[1].key: ":            amqp.CheckBridge(out(gateway.Out{From: a, To: "queue:q", Key: "k"})),
		"out[1].selector: ":       amqp.CheckBridge(out(gateway.Out{From: a, To: "queue:q", Selector: "n >"})),
		"in[1].to: ":              stomp.CheckBridge(gateway.Config{Name: "n", URL: "stomp://localhost", In: []gateway.In{{From: "/queue/a", To: "topic:a.#"}}}),
		"user: ":                  xmpp.CheckBridge(gateway.Config{Name: "n", URL: "xmpp://localhost", In: []gateway.In{{From: "chat:*", To: a}}}),
	} {
		assert.ErrorIs(t, err, jms.ErrInvalid)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "sesame")
	}
}

func TestAMessageWithVeryManyHeadersComesIn(t *testing.T) {
	far, cfg := otherSide(t, nil, []gateway.In{{From: "/queue/a", To: b}})
	m := codec.Text("tea")
	for i := range 2000 {
		with(m, strconv.Itoa(i), strings.Repeat("x", 200))
	}
	send(t, far, a, m)
	near := openNode(t, jms.Config{})
	connect(t, stomp.OpenBridge, near, cfg)
	assert.Len(t, next(t, consume(t, near, b)).Property("1999").String(), 200)
}

func TestARouteThatRefusesEverythingDeadLettersNothing(t *testing.T) {
	var refusals atomic.Int64
	far := openNode(t, jms.Config{Authorize: func(jms.Access) error {
		if refusals.Add(1) <= 6 {
			return errors.New("not yet")
		}
		return nil
	}})
	l, err := stomp.Listen(far, stomp.Config{Bind: []string{"127.0.0.1:0"}})
	require.NoError(t, err)
	defer l.Close()
	near := openNode(t, jms.Config{})
	send(t, near, a, codec.Text("1"), codec.Text("2"))
	bridge := begin(t, stomp.OpenBridge, near, gateway.Config{URL: strings.Replace(l.Endpoints()[0], "tcp", "stomp", 1), Out: []gateway.Out{{From: a, To: "/queue/b"}}})
	await(t, bridge, func(s gateway.Stats) bool { return s.Sent+s.DeadLettered == 2 })
	assert.Zero(t, bridge.Stats().DeadLettered)
}

func TestADeadLetterGetsPastIntercept(t *testing.T) {
	far, cfg := otherSide(t, nil, []gateway.In{{From: "/queue/b", To: b}})
	near := openNode(t, jms.Config{Intercept: func(_ jms.Access, m *codec.Message) error { _, err := m.Text(); return err }})
	send(t, far, b, with(codec.Text("looped"), "skein_via", strings.Repeat("x ", 16)), codec.Text("good"))
	bridge := connect(t, stomp.OpenBridge, near, cfg)
	await(t, bridge, func(s gateway.Stats) bool { return s == gateway.Stats{Received: 1, DeadLettered: 1} })
	body, _ := next(t, consume(t, near, dead)).Bytes()
	assert.Equal(t, "looped", string(body))
}
