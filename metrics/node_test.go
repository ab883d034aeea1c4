package metrics

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/metrics/internal/collect"
)

func open(t *testing.T, cfg jms.Config) *jms.Node {
	t.Helper()
	n, err := jms.Open(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = n.Close() })
	return n
}

// replay returns a collector whose node has the statistics in *stats.
func replay(stats *jms.Stats) prometheus.Collector {
	return newNodeCollector("n", func() nodeState { return nodeState{Stats: *stats, up: true} })
}

func TestAQueuesMetricsFollowItsMessages(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		n, ctx := open(t, jms.Config{}), t.Context()
		require.NoError(t, n.DeclareQueue("q", jms.QueueConfig{}))
		require.NoError(t, n.DeclareTopic("t", jms.QueueConfig{}))
		require.NoError(t, n.Send(ctx, jms.Topic("t"), codec.Text("unwanted")))
		require.NoError(t, n.Send(ctx, jms.Queue("q"), codec.Text("later"), jms.Delay(time.Hour)))
		for range 7 {
			require.NoError(t, n.Send(ctx, jms.Queue("q"), codec.Text("now")))
		}
		c, err := n.Consume(ctx, jms.Queue("q"), jms.ConsumerConfig{Prefetch: -1})
		require.NoError(t, err)
		next := func() *jms.Delivery {
			d, err := c.Receive(ctx)
			require.NoError(t, err)
			return d
		}
		require.NoError(t, next().Ack(ctx))
		require.NoError(t, next().Ack(ctx))
		require.NoError(t, next().DeadLetter(ctx, "bad"))
		next()
		time.Sleep(5 * time.Second)

		collector := Node(n)
		assert.Subset(t, scrape(t, collector), series{
			"skein_node_up":                               1,
			"skein_node_unrouted_total":                   1,
			"skein_queue_enqueued_total q":                8,
			"skein_queue_acknowledged_total q":            2,
			"skein_queue_dead_lettered_total q":           1,
			"skein_queue_messages q":                      5,
			"skein_queue_delayed_messages q":              1,
			"skein_queue_unacknowledged_messages q":       1,
			"skein_queue_consumers q":                     1,
			"skein_queue_oldest_message_age_seconds q":    5,
			"skein_queue_messages dead-letters":           1,
			"skein_queue_oldest_message_age_seconds ~tmp": 0,
		})
		require.NoError(t, n.Close())
		assert.Subset(t, scrape(t, collector), series{"skein_node_up": 0})
	})
}

func TestMadeUpNamesShareALabel(t *testing.T) {
	n, ctx := open(t, jms.Config{}), t.Context()
	require.NoError(t, n.DeclareTopic("t", jms.QueueConfig{}))
	for range 2 {
		_, err := n.Consume(ctx, jms.Topic("t"), jms.ConsumerConfig{})
		require.NoError(t, err)
		temp, err := n.TemporaryQueue()
		require.NoError(t, err)
		require.NoError(t, n.Send(ctx, temp, codec.Text("a")))
		require.NoError(t, n.Post(ctx, jms.Queue("far"), codec.Text("a")))
	}
	assert.Equal(t, series{"~tmp": 2, "~private": 0, "~outbox/queue:far": 2}, scrape(t, Node(n)).of("skein_queue_messages"))
	assert.Subset(t, scrape(t, Node(n)), series{"skein_queue_consumers ~private": 2})
}

func TestADialledPeerKeepsItsLabelWhenItsLinkIsLost(t *testing.T) {
	const endpoint = "inproc://metrics-home"
	home := open(t, jms.Config{Bind: endpoint})
	require.NoError(t, home.DeclareQueue("q", jms.QueueConfig{}))
	n := open(t, jms.Config{Peers: []string{endpoint}})
	require.NoError(t, n.Send(t.Context(), jms.Queue("q"), codec.Text("a")))
	collector := Node(n)
	assert.Subset(t, scrape(t, collector), series{"skein_peer_links " + endpoint: 1, "skein_peer_sent_total " + endpoint: 1})
	assert.Subset(t, scrape(t, Node(home)), series{"skein_peer_links ~accepted": 1, "skein_peer_received_total ~accepted": 1})

	require.NoError(t, home.Close())
	require.Eventually(t, func() bool { return !n.Stats().Peers[0].Linked }, time.Minute, time.Millisecond)
	assert.Subset(t, scrape(t, collector), series{"skein_peer_links " + endpoint: 0, "skein_peer_sent_total " + endpoint: 1})
}

func TestASharedCounterNeverFalls(t *testing.T) {
	queue := func(name string, enqueued uint64) jms.QueueStats {
		return jms.QueueStats{Name: "~tmp." + name, Messages: 1, Counts: jms.Counts{Enqueued: enqueued}}
	}
	var stats jms.Stats
	collector := replay(&stats)
	for _, step := range []struct {
		queues []jms.QueueStats
		total  float64
	}{
		{[]jms.QueueStats{queue("a", 5), queue("b", 7)}, 12},
		{[]jms.QueueStats{queue("a", 6)}, 13},
		{nil, 13},
		{[]jms.QueueStats{queue("a", 4)}, 17},
		{[]jms.QueueStats{queue("a", 1)}, 18}, // made again between two scrapes
	} {
		stats.Queues = step.queues
		assert.Subset(t, scrape(t, collector), series{"skein_queue_enqueued_total ~tmp": step.total, "skein_queue_messages ~tmp": float64(len(step.queues))})
	}
}

func TestLabelsAreBoundedAndNoMessageIsLeftOut(t *testing.T) {
	stats := jms.Stats{Queues: []jms.QueueStats{{Name: "veteran", Messages: 1}}}
	collector := replay(&stats)
	scrape(t, collector)
	var newcomers []jms.QueueStats
	for i := range collect.MaxLabels + 50 {
		newcomers = append(newcomers, jms.QueueStats{Name: fmt.Sprint("q", i), Messages: 1})
	}
	stats.Queues = append(newcomers, stats.Queues...)
	depths, sum := scrape(t, collector).of("skein_queue_messages"), 0.0
	for _, depth := range depths {
		sum += depth
	}
	assert.Len(t, depths, collect.MaxLabels+1)
	assert.Contains(t, depths, "veteran")
	assert.Contains(t, depths, collect.Overflow)
	assert.Len(t, stats.Queues, int(sum))
}

func TestANameStaysOneLabel(t *testing.T) {
	stats := jms.Stats{Queues: []jms.QueueStats{{Name: "a\"} 9\nup{\\", Messages: 1}, {Name: "b\xff", Messages: 2}, {Name: "b\xfe", Messages: 3}}}
	expect(t, replay(&stats), "skein_queue_messages", strings.Join([]string{
		`# HELP skein_queue_messages Messages held, the delayed and the unacknowledged included.`,
		`# TYPE skein_queue_messages gauge`,
		`skein_queue_messages{node="n",queue="a\"} 9\nup{\\"} 1`,
		`skein_queue_messages{node="n",queue="b` + "\uFFFD" + `"} 5`,
		`skein_queue_messages{node="n",queue="~private"} 0`,
		`skein_queue_messages{node="n",queue="~tmp"} 0`,
	}, "\n"))
}

func TestNodesShareARegistryThatManyScrape(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for range 2 {
		require.NoError(t, registry.Register(Node(open(t, jms.Config{}))))
	}
	var scrapers sync.WaitGroup
	for range 4 {
		scrapers.Go(func() {
			families, err := registry.Gather()
			assert.NoError(t, err)
			for _, family := range families {
				assert.GreaterOrEqual(t, len(family.GetMetric()), 2, family.GetName())
			}
		})
	}
	scrapers.Wait()
}

func TestAQueuesRepeatsAndWaitingMessagesAreExposed(t *testing.T) {
	stats := jms.Stats{Queues: []jms.QueueStats{{Name: "q", Waiting: 3, Counts: jms.Counts{Repeats: 5}}}}
	assert.Subset(t, scrape(t, replay(&stats)), series{"skein_queue_waiting_messages q": 3, "skein_queue_repeats_total q": 5})
}
