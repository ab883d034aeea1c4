package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/stomp"
)

func startActiveMQ(t *testing.T) *testenv.Server {
	const home = "/usr/share/activemq"
	java, _ := testenv.Java(t, "activemq-stomp")
	s := testenv.NewServer(t, testenv.GatewayPorts)
	s.Args = []string{
		java, "-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dactivemq.home=" + home, "-Dactivemq.base=" + s.Dir,
		"-jar", home + "/bin/activemq.jar", "start", "broker:(stomp://127.0.0.1:" + s.Port + ")?useJmx=false&dataDirectory=" + s.Dir,
	}
	return s.Run()
}

func TestActiveMQ(t *testing.T) {
	python := testenv.Python(t, "stomp")
	broker := startActiveMQ(t)
	url := "stomp://127.0.0.1:" + broker.Port
	round := gateway.Config{URL: url, Out: []gateway.Out{{From: a, To: "/queue/round"}}, In: []gateway.In{{From: "/queue/round", To: b}}}

	t.Run("LosesNothingThroughARestartAndAKill", func(t *testing.T) {
		script := func(args ...string) string { return peer(t, python, "activemq.py", broker, args...) }
		crossWithFailures(t, broker, script, fmt.Sprintf(`url = %q
			out = [{from = "queue:out", to = "/queue/out"}]
			in = [{from = "/queue/in", to = "queue:in"}]`, url), codec.StringValue("5"))
	})

	t.Run("CarriesEveryKind", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		connect(t, stomp.OpenBridge, node, round)
		comeBackWhole(t, node, samples(t))
	})

	t.Run("DeadLettersOnlyWhatCannotGoOut", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		send(t, node, a, with(codec.Text(""), "p", "\x00"), with(codec.Text(""), "p", strings.Repeat("x", 11<<10)), codec.Text("good"))
		begin(t, stomp.OpenBridge, node, round)
		letters := consume(t, node, dead)
		assert.Contains(t, next(t, letters).DeadReason, "cannot carry")
		assert.Contains(t, next(t, letters).DeadReason, "maximum header length")
		assert.Equal(t, "good", text(t, next(t, consume(t, node, b))))
	})

	t.Run("DurableSubscriptionsCoverTheTimeAway", func(t *testing.T) {
		node := openNode(t, jms.Config{Dir: t.TempDir()})
		out := gateway.Config{Name: "out", URL: url, Out: []gateway.Out{{From: jms.Topic("news.*"), Subscription: "s", To: "/topic/news"}}}
		in := gateway.Config{Name: "in", URL: url, In: []gateway.In{{From: "/Topic/news", Subscription: "s", To: b}}}
		require.NoError(t, connect(t, stomp.OpenBridge, node, out).Close())
		require.NoError(t, connect(t, stomp.OpenBridge, node, in).Close())
		send(t, node, jms.Topic("news.eu"), codec.Text("oil"))
		await(t, connect(t, stomp.OpenBridge, node, out), func(s gateway.Stats) bool { return s.Sent == 1 })
		connect(t, stomp.OpenBridge, node, in)
		assert.Equal(t, "oil", text(t, next(t, consume(t, node, b))))
	})
}
