package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/rabbitmq"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/testenv/testrabbit"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/jms/gateway/stomp"
)

// A rabbitMQ is a broker whose own port is for AMQP.
type rabbitMQ struct {
	*testrabbit.Broker
	tlsPort, stompPort string
	python             string
}

func startRabbitMQ(t *testing.T, cert testenv.Certificate) *rabbitMQ {
	python := testenv.Python(t, "pika")
	tlsPort, stompPort := testenv.GatewayPorts.Free(t), testenv.GatewayPorts.Free(t)
	broker := testrabbit.Start(t, testenv.GatewayPorts, testrabbit.Config{
		Program: testenv.Program(t, rabbitmq.Debian),
		Plugins: []string{"rabbitmq_stomp"},
		Settings: fmt.Sprintf("listeners.ssl.1 = 127.0.0.1:%s\nstomp.listeners.tcp.1 = 127.0.0.1:%s\n"+
			"ssl_options.certfile = %s\nssl_options.keyfile = %s\nmax_message_size = 3000000\n",
			tlsPort, stompPort, cert.File, cert.KeyFile),
	})
	return &rabbitMQ{broker, tlsPort, stompPort, python}
}

func (r *rabbitMQ) amqpURL() string  { return "amqp://127.0.0.1:" + r.Port }
func (r *rabbitMQ) stompURL() string { return "stomp://127.0.0.1:" + r.stompPort }

func (r *rabbitMQ) script(t *testing.T, args ...string) string {
	return peer(t, r.python, "rabbitmq.py", r.Server, args...)
}

// set changes a setting for the connections that are made before the test ends.
func (r *rabbitMQ) set(t *testing.T, name string, value, stock int) {
	const call = "application:set_env(rabbit, %s, %d)."
	r.Control(t, "eval", fmt.Sprintf(call, name, value))
	t.Cleanup(func() { r.Control(t, "eval", fmt.Sprintf(call, name, stock)) })
}

// A door is one protocol's way to the broker's queues.
type door struct {
	name, url, queuePrefix string
	open                   func(context.Context, *jms.Node, gateway.Config) (bridge, error)
}

func (r *rabbitMQ) doors() []door {
	return []door{
		{"AMQP", r.amqpURL(), "queue:", func(ctx context.Context, n *jms.Node, cfg gateway.Config) (bridge, error) {
			return amqp.OpenBridge(ctx, n, cfg)
		}},
		{"STOMP", r.stompURL(), "/amq/queue/", func(ctx context.Context, n *jms.Node, cfg gateway.Config) (bridge, error) {
			return stomp.OpenBridge(ctx, n, cfg)
		}},
	}
}

func (d door) from(queue string, to jms.Destination) gateway.Config {
	return gateway.Config{URL: d.url, In: []gateway.In{{From: d.queuePrefix + queue, To: to}}}
}

// through returns the routes out from a to a new queue of the broker, and in from that to b.
func (r *rabbitMQ) through(t *testing.T, d door, queue string) gateway.Config {
	r.script(t, "classic", queue)
	cfg := d.from(queue, b)
	cfg.Out = []gateway.Out{{From: a, To: d.queuePrefix + queue}}
	return cfg
}

func downWith(cause string) func(gateway.Stats) bool {
	return func(s gateway.Stats) bool { return s.Err != nil && strings.Contains(s.Err.Error(), cause) }
}

func TestRabbitMQ(t *testing.T) {
	cert := testenv.NewCertificate(t)
	broker := startRabbitMQ(t, cert)
	url, tlsPort := broker.amqpURL(), broker.tlsPort
	script := func(args ...string) string { return broker.script(t, args...) }
	script("declare")
	round := gateway.Config{URL: url, Out: []gateway.Out{{From: a, To: "queue:round"}}, In: []gateway.In{{From: "queue:round", To: b}}}

	t.Run("LosesNothingThroughARestartAndAKill", func(t *testing.T) {
		crossWithFailures(t, broker.Server, script, fmt.Sprintf(`url = %q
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
			m.Type, good.RoutingKey = reason, "round"
			if m.RoutingKey == "" {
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
		assert.WithinDuration(t, time.Now().Add(time.Hour), m.Expiration, timeout)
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

	t.Run("RefusesAStreamAsASource", func(t *testing.T) {
		for _, d := range broker.doors() {
			await(t, begin(t, d.open, openNode(t, jms.Config{}), d.from("log", b)), downWith("is a stream"))
		}
	})

	for _, d := range broker.doors() {
		t.Run("CarriesATraceOver"+d.name, func(t *testing.T) {
			carriesATrace(t, func(t *testing.T, node *jms.Node) {
				connect(t, d.open, node, broker.through(t, d, path.Base(t.Name())+d.name))
			})
		})
		t.Run("KeepsGroupsAndIDsOver"+d.name, func(t *testing.T) { testGroups(t, broker, d) })
	}

	t.Run("IsDownDuringAnAlarm", func(t *testing.T) { testAlarm(t, broker) })
	t.Run("AQuorumQueueLosesNothing", func(t *testing.T) { testDeliveryLimit(t, broker) })
	t.Run("OverSTOMP", func(t *testing.T) { testSTOMPPlugin(t, broker) })
}

// testGroups sends each message twice, to a queue with no window of its own.
func testGroups(t *testing.T, broker *rabbitMQ, d door) {
	const count, groups = 60, 3
	node := openNode(t, jms.Config{})
	require.NoError(t, node.DeclareQueue(a.Name(), jms.QueueConfig{Ordered: true}))
	keepOrders(t, node, b)
	want, got := map[string][]string{}, map[string][]string{}
	for i := range count {
		group, id := strconv.Itoa(i%groups), "order-"+strconv.Itoa(i)
		m := with(identified(id, "tea"), jms.GroupID, group)
		m.SetPriority(i % 10)
		send(t, node, a, m, m)
		want[group] = append(want[group], id)
	}
	bridge := connect(t, d.open, node, broker.through(t, d, "groups"+d.name))
	await(t, bridge, func(s gateway.Stats) bool { return s.Received == 2*count })
	assert.EqualValues(t, count, queueStats(node, b).Repeats)
	back := consume(t, node, b)
	for range count {
		m := next(t, back)
		group := m.Property(jms.GroupID).String()
		got[group] = append(got[group], m.ID)
	}
	assert.Equal(t, want, got)
}

func testAlarm(t *testing.T, broker *rabbitMQ) {
	broker.set(t, "heartbeat", 4, 60)
	const count = 4 // of messages, which are more than a connection buffers
	node := openNode(t, jms.Config{})
	var bridges []bridge
	broker.Control(t, "set_vm_memory_high_watermark", "0")
	lift := sync.OnceFunc(func() { broker.Control(t, "set_vm_memory_high_watermark", "0.4") })
	defer lift()
	for i, from := range []jms.Destination{a, c} {
		for range count {
			send(t, node, from, codec.Bytes(make([]byte, 2<<20)))
		}
		d := broker.doors()[i]
		bridges = append(bridges, begin(t, d.open, node, gateway.Config{Name: d.name, URL: d.url, Out: []gateway.Out{{From: from, To: d.queuePrefix + "alarm"}}}))
	}
	blocked := downWith("low on memory")
	await(t, bridges[0], blocked)
	await(t, bridges[1], downWith("alarm"))
	assert.Never(t, func() bool { return !blocked(bridges[0].Stats()) }, 8*time.Second, time.Millisecond, "the connection must outlast the heartbeats that it cannot send")

	lift()
	for _, bridge := range bridges {
		await(t, bridge, func(s gateway.Stats) bool { return s == gateway.Stats{Sent: count} })
	}
	assert.Equal(t, strconv.Itoa(2*count), broker.script(t, "ready", "alarm"))
}

// testDeliveryLimit uses queues that drop a message when it comes back a second time.
func testDeliveryLimit(t *testing.T, broker *rabbitMQ) {
	broker.set(t, "consumer_timeout", 1000, 1_800_000)
	broker.set(t, "channel_tick_interval", 100, 60_000)
	small := jms.Queue("small")
	declareSmall := func(t *testing.T, node *jms.Node) {
		require.NoError(t, node.DeclareQueue(small.Name(), jms.QueueConfig{MaxMessages: 2}))
	}
	// Each obstacle returns a node that cannot send ten messages to small, and what
	// removes the obstacle. Consuming removes a full queue.
	obstacles := map[string]func(*testing.T) (*jms.Node, func()){
		"AFullQueue": func(t *testing.T) (*jms.Node, func()) {
			node := openNode(t, jms.Config{})
			declareSmall(t, node)
			return node, func() {}
		},
		"AMissingQueue": func(t *testing.T) (*jms.Node, func()) {
			node := openNode(t, jms.Config{})
			return node, func() { declareSmall(t, node) }
		},
		"AHomeThatRefuses": func(t *testing.T) (*jms.Node, func()) { // as one with a full disk does
			var allowed atomic.Bool
			endpoint := "tcp://127.0.0.1:" + testenv.GatewayPorts.Free(t)
			home := openNode(t, jms.Config{Bind: endpoint, Authorize: func(a jms.Access) error {
				if a.Action == jms.ActionSend && !allowed.Load() {
					return errors.New("not yet")
				}
				return nil
			}})
			require.NoError(t, home.DeclareQueue(small.Name(), jms.QueueConfig{}))
			return openNode(t, jms.Config{Peers: []string{endpoint}}), func() { allowed.Store(true) }
		},
	}
	expectAll := func(t *testing.T, node *jms.Node, queue string) {
		inbox := consume(t, node, small)
		var got []string
		for range 10 {
			got = append(got, text(t, next(t, inbox)))
		}
		assert.ElementsMatch(t, strings.Split("0011223344", ""), got)
		broker.script(t, "quorum", queue, "1")
		assert.Equal(t, "0", text(t, next(t, inbox)), "a repeat has come before the new message")
	}

	for _, d := range broker.doors() {
		for name, obstruct := range obstacles {
			t.Run(d.name+"/To"+name, func(t *testing.T) {
				t.Parallel()
				queue := d.name + name
				broker.script(t, "quorum", queue, "10")
				node, remove := obstruct(t)
				bridge := begin(t, d.open, node, d.from(queue, small))
				time.Sleep(6 * time.Second) // for several of the broker's timeouts
				await(t, bridge, downWith(string(small)))
				remove()
				expectAll(t, node, queue)
				await(t, bridge, func(s gateway.Stats) bool { return s == gateway.Stats{Received: 11} })
			})
		}
		t.Run(d.name+"/ToRestartsWithAFullQueue", func(t *testing.T) {
			t.Parallel()
			queue := d.name + "Restarts"
			broker.script(t, "quorum", queue, "10")
			node := openNode(t, jms.Config{})
			declareSmall(t, node)
			for range 3 {
				bridge := connect(t, d.open, node, d.from(queue, small))
				require.Eventually(t, func() bool { return queueStats(node, small).Messages == 2 }, timeout, 5*time.Millisecond)
				time.Sleep(300 * time.Millisecond) // for the bridge to take what it will
				assert.Contains(t, []string{"6", "7", "8"}, broker.script(t, "ready", queue), "the bridge holds more than its queue could")
				require.NoError(t, bridge.Close())
			}
			require.NoError(t, node.DeclareQueue(small.Name(), jms.QueueConfig{}))
			connect(t, d.open, node, d.from(queue, small))
			expectAll(t, node, queue)
		})
	}
}

func testSTOMPPlugin(t *testing.T, broker *rabbitMQ) {
	url := broker.stompURL() + "/%2F"
	round := func(queue string) gateway.Config {
		return gateway.Config{URL: url, Out: []gateway.Out{{From: a, To: "/queue/" + queue}}, In: []gateway.In{{From: "/queue/" + queue, To: b}}}
	}

	t.Run("NoPathIsTheDefaultVirtualHost", func(t *testing.T) {
		for _, path := range []string{"", "/"} {
			cfg := round("login")
			cfg.URL = broker.stompURL() + path
			connect(t, stomp.OpenBridge, openNode(t, jms.Config{}), cfg)
		}
	})

	t.Run("SaysWhyItIsDown", func(t *testing.T) {
		for want, cfg := range map[string]gateway.Config{
			"Virtual host 'absent'":    {URL: broker.stompURL() + "/absent", In: round("login").In},
			"refused for user 'guest'": {URL: url, User: "guest", Password: "wrong", In: round("login").In},
			"no queue 'absent'":        {URL: url, In: []gateway.In{{From: "/amq/queue/absent", To: b}}},
		} {
			await(t, begin(t, stomp.OpenBridge, openNode(t, jms.Config{}), cfg), downWith(want))
		}
	})

	t.Run("CarriesEveryKind", func(t *testing.T) {
		node, meaningful := openNode(t, jms.Config{}), codec.Text("")
		for _, name := range []string{"expiration", "timestamp_in_ms", "amqp-message-id", "durable", "exclusive", "x-max-length", "x-queue-type"} {
			with(meaningful, name, "mine")
		}
		meaningful.Expiration = time.Now().Add(time.Hour).Truncate(time.Millisecond)
		connect(t, stomp.OpenBridge, node, round("kinds"))
		comeBackWhole(t, node, append([]*codec.Message{meaningful}, samples(t)...))
	})

	t.Run("AMessageThatIsNotPersistentGoesToADurableQueue", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		connect(t, stomp.OpenBridge, node, round("fleeting"))
		require.NoError(t, node.Send(soon(t), a, codec.Text("tea"), jms.NonPersistent()))
		assert.False(t, next(t, consume(t, node, b)).Persistent)
	})

	t.Run("DeadLettersWhatAMQPCannotCarry", func(t *testing.T) {
		node, long := openNode(t, jms.Config{}), strings.Repeat("x", 256)
		connect(t, stomp.OpenBridge, node, round("long"))
		send(t, node, a, &codec.Message{CorrelationID: long}, with(codec.Text(""), long, ""), codec.Text("good"))
		letters := consume(t, node, dead)
		assert.Contains(t, next(t, letters).DeadReason, "255")
		assert.Contains(t, next(t, letters).DeadReason, "255")
		assert.Equal(t, "good", text(t, next(t, consume(t, node, b))))
	})

	t.Run("EachDurableSubscriptionCoversTheTimeAway", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		in := gateway.Config{Name: "in", URL: url, In: []gateway.In{{From: "/topic/oil", Subscription: "s", To: b}, {From: "/topic/oil", Subscription: "t@@", To: c}}}
		require.NoError(t, connect(t, stomp.OpenBridge, node, in).Close())
		send(t, node, a, codec.Text("up"))
		out := connect(t, stomp.OpenBridge, node, gateway.Config{URL: url, Out: []gateway.Out{{From: a, To: "/topic/oil"}}})
		await(t, out, func(s gateway.Stats) bool { return s.Sent == 1 })
		connect(t, stomp.OpenBridge, node, in)
		assert.Equal(t, "upup", text(t, next(t, consume(t, node, b)))+text(t, next(t, consume(t, node, c))))
	})

	t.Run("TimesGoOutAsAMQPHasThem", func(t *testing.T) {
		node := openNode(t, jms.Config{})
		send(t, node, a, &codec.Message{ID: "m1", Timestamp: time.UnixMilli(1_700_000_000_123), Expiration: time.Now().Add(time.Hour + 20*time.Second)})
		out := connect(t, stomp.OpenBridge, node, gateway.Config{URL: url, Out: round("timed").Out})
		await(t, out, func(s gateway.Stats) bool { return s.Sent == 1 })
		assert.JSONEq(t, `{"id": "m1", "timestamp": 1700000000, "minutes": 60}`, broker.script(t, "head", "timed"))
	})

	t.Run("TimesComeInAsAMQPHasThem", func(t *testing.T) {
		broker.script(t, "dated")
		node := openNode(t, jms.Config{})
		connect(t, stomp.OpenBridge, node, gateway.Config{URL: url, In: round("dated").In})
		inbox := consume(t, node, b)
		for _, millis := range []int64{1_700_000_000_000, 1_700_000_000_123} {
			m := next(t, inbox)
			assert.Equal(t, []any{"m1", millis}, []any{m.ID, m.Timestamp.UnixMilli()})
			assert.WithinDuration(t, time.Now().Add(time.Hour), m.Expiration, timeout)
			assert.Equal(t, codec.TypeMissing, m.Property("expiration").Type())
		}
	})
}
