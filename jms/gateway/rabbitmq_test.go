package gateway_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
)

func startRabbitMQ(t *testing.T, cert testenv.Certificate) (broker *server, tlsPort string) {
	program := testenv.Program(t, "/usr/lib/rabbitmq/bin/rabbitmq-server")
	names := &server{t: t, port: testenv.GatewayPorts.Free(t), dir: t.TempDir()}
	names.args = []string{testenv.Program(t, "epmd"), "-address", "127.0.0.1", "-port", names.port}
	run(names)
	s, tlsPort := &server{t: t, port: testenv.GatewayPorts.Free(t), dir: t.TempDir(), args: []string{program}}, testenv.GatewayPorts.Free(t)
	s.env = []string{
		"HOME=" + s.dir, "ERL_EPMD_PORT=" + names.port, "RUNNING_UNDER_SYSTEMD=true", // so that the script becomes the server
		"RABBITMQ_NODENAME=test@localhost", "RABBITMQ_DIST_PORT=" + testenv.GatewayPorts.Free(t), "RABBITMQ_MNESIA_BASE=" + s.dir, "RABBITMQ_LOG_BASE=" + s.dir, "RABBITMQ_LOGS=-",
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + write(t, s.dir, "plugins", "[]."),
		"RABBITMQ_CONFIG_FILE=" + write(t, s.dir, "rabbitmq.conf", fmt.Sprintf(
			"listeners.tcp.1 = 127.0.0.1:%s\nlisteners.ssl.1 = 127.0.0.1:%s\nssl_options.certfile = %s\nssl_options.keyfile = %s\nmax_message_size = 3000000\n",
			s.port, tlsPort, cert.File, cert.KeyFile)),
	}
	return run(s), tlsPort
}

func TestRabbitMQ(t *testing.T) {
	python, cert := testenv.Python(t, "pika"), testenv.NewCertificate(t)
	broker, tlsPort := startRabbitMQ(t, cert)
	url := "amqp://127.0.0.1:" + broker.port
	script := func(args ...string) string { return peer(t, python, "rabbitmq.py", broker, args...) }
	script("declare")
	round := gateway.Config{URL: url, Out: []gateway.Out{{From: a, To: "queue:round"}}, In: []gateway.In{{From: "queue:round", To: b}}}

	t.Run("LosesNothingThroughARestartAndAKill", func(t *testing.T) {
		crossWithFailures(t, broker, script, fmt.Sprintf(`url = %q
			out = [{from = "queue:out", to = "exchange:amq.direct"}]
			in = [{from = "queue:in", to = "queue:in"}]`, url), codec.IntValue(5))
	})

	t.Run("CarriesEveryKindOverTLS", func(t *testing.T) {
		node, cfg := openNode(t, jms.Config{}), round
		cfg.URL, cfg.TLS, cfg.User, cfg.Password = " AMQPS://127.0.0.1:"+tlsPort+"/ ", cert.TLS, "guest", "guest"
		connect(t, amqp.OpenBridge, node, cfg)
		comeBackWhole(t, node, samples(t))
	})

	t.Run("DeadLettersOnlyWhatCannotGoOut", func(t *testing.T) {
		node, cfg := openNode(t, jms.Config{}), round
		cfg.Out = []gateway.Out{{From: a, To: "exchange:amq.direct"}}
		long, nan := codec.Text(""), codec.Text("")
		long.CorrelationID = strings.Repeat("x", 256)
		nan.SetProperty("f", codec.FloatValue(math.NaN()))
		bad := map[string]*codec.Message{
			"correlation id has 256 bytes": long, "NaN": nan, "larger than": codec.Bytes(make([]byte, 4<<20)),
			"headers take": with(codec.Text(""), "p", strings.Repeat("x", 1<<17)), "no binding": {RoutingKey: "nowhere"},
		}
		for reason, m := range bad {
			good := codec.Text(reason)
			if m.Type, good.RoutingKey = reason, "round"; m.RoutingKey == "" {
				m.RoutingKey = "round"
			}
			send(t, node, a, good, m)
		}
		bridge := begin(t, amqp.OpenBridge, node, cfg)
		letters, back, crossed := consume(t, node, dead), consume(t, node, b), map[string]bool{}
		for range bad {
			m := next(t, letters)
			assert.Contains(t, m.DeadReason, m.Type)
			assert.NotEmpty(t, m.Type)
		}
		for len(crossed) < len(bad) {
			crossed[text(t, next(t, back))] = true
		}
		await(t, bridge, func(s gateway.Stats) bool { return s.DeadLettered == 5 && s.Sent == 5 })
	})

	t.Run("MapsOrKeepsWhateverComesIn", func(t *testing.T) {
		script("odd")
		node := openNode(t, jms.Config{})
		connect(t, amqp.OpenBridge, node, gateway.Config{URL: url, In: []gateway.In{{From: "queue:odd", To: b}}})
		letters := consume(t, node, dead)
		assert.Contains(t, next(t, letters).DeadReason, "not that in JSON")
		assert.Equal(t, codec.BytesValue([]byte{0xff}), next(t, letters).Property("correlation-id"))
		m := next(t, consume(t, node, b))
		assert.Equal(t, []any{9, false, codec.StringValue(`{"list":[1,"a"]}`), codec.FloatValue(1.25), codec.IntValue(2000)},
			[]any{m.Priority(), m.Persistent, m.Property("table"), m.Property("price"), m.Property("at")})
		assert.WithinDuration(t, time.Now().Add(time.Hour), m.Expiration, patience)
	})

	t.Run("WaitsForAFullQueueAndUsesNoDelivery", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		send(t, node, a, codec.Text("1"), codec.Text("2"))
		out := begin(t, amqp.OpenBridge, node, gateway.Config{URL: url, Out: []gateway.Out{{From: a, To: "queue:small"}}})
		await(t, out, func(s gateway.Stats) bool { return s.Err != nil && strings.Contains(s.Err.Error(), "may be full") })
		connect(t, amqp.OpenBridge, node, gateway.Config{Name: "back", URL: url, In: []gateway.In{{From: "queue:small", To: b}}})
		back := consume(t, node, b)
		assert.Equal(t, "12", text(t, next(t, back))+text(t, next(t, back)))
	})

	t.Run("SaysWhyItIsDown", func(t *testing.T) {
		for want, cfg := range map[string]gateway.Config{
			"vhost":                 {URL: url + "/absent", In: round.In},
			"no queue 'absent'":     {URL: url, In: []gateway.In{{From: "queue:absent", To: b}}},
			"no exchange 'absent'":  {URL: url, Out: []gateway.Out{{From: a, To: "exchange:absent"}}},
			"certificate signed by": {URL: "amqps://127.0.0.1:" + tlsPort, In: round.In},
		} {
			bridge := begin(t, amqp.OpenBridge, openNode(t, jms.Config{}), cfg)
			await(t, bridge, func(s gateway.Stats) bool { return !strings.Contains(s.Err.Error(), "not connected yet") })
			assert.ErrorContains(t, bridge.Stats().Err, want)
			require.NoError(t, bridge.Close())
		}
	})

	t.Run("ATopicBridgedBothWaysHasEachMessageOnce", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		bridge := connect(t, amqp.OpenBridge, node, gateway.Config{
			URL: url, Out: []gateway.Out{{From: jms.Topic("news.#"), To: "exchange:amq.topic"}}, In: []gateway.In{{From: "queue:echo", To: jms.Topic("news.in")}},
		})
		send(t, node, jms.Topic("news.eu"), codec.Text("oil"))
		await(t, bridge, func(s gateway.Stats) bool { return s == gateway.Stats{Sent: 1, Dropped: 1} })
	})
}
