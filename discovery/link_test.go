package discovery

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func within(t *testing.T) context.Context { return testenv.Within(t, patience) }

func TestANodeLinksOnlyToTheHomesThatItNeeds(t *testing.T) {
	orders, mail, prices, user := open(t, "orders"), open(t, "mail"), open(t), open(t)
	require.NoError(t, prices.DeclareTopic("prices.#", jms.QueueConfig{}))
	seed := join(t, Config{Name: "a", Node: mail})
	join(t, Config{Name: "b", Node: orders}, seed)
	join(t, Config{Name: "c", Node: prices}, seed)
	agree(t, "a b c d", join(t, Config{Name: "d", Node: user}, seed))
	assert.Empty(t, links(user))

	require.NoError(t, user.Send(within(t), jms.Queue("orders"), codec.Text("tea")))
	assert.Equal(t, []string{orders.ID()}, links(user))

	c, err := user.Consume(within(t), jms.Topic("*.eu"), jms.ConsumerConfig{})
	require.NoError(t, err)
	require.NoError(t, c.WaitHomes(within(t), 1))
	assert.ElementsMatch(t, []string{orders.ID(), prices.ID()}, links(user))
	assert.Empty(t, links(mail))
}

func TestAHomeOfAnOrderedQueueLinksToTheOthersToSend(t *testing.T) {
	t.Parallel()
	a, b := open(t), open(t)
	for _, n := range []*jms.Node{a, b} {
		require.NoError(t, n.DeclareQueue("orders", jms.QueueConfig{Ordered: true}))
	}
	agree(t, "a b", join(t, Config{Name: "a", Node: a}, join(t, Config{Name: "b", Node: b})))
	m := codec.Text("tea")
	m.SetProperty(jms.GroupID, codec.StringValue("ann"))
	require.NoError(t, a.Send(within(t), jms.Queue("orders"), m))
	eventually(t, "a is linked to b", func() bool { return slices.Equal(links(a), []string{b.ID()}) })
}

func TestAHomeThatDoesNotListenDialsThoseWhoNeedIt(t *testing.T) {
	hidden, err := jms.Open(jms.Config{})
	require.NoError(t, err)
	defer hidden.Close()
	user := open(t)
	join(t, Config{Node: hidden}, join(t, Config{Node: user}))
	require.NoError(t, hidden.DeclareQueue("late", jms.QueueConfig{}))
	assert.NoError(t, user.Post(within(t), jms.Queue("late"), codec.Text("tea")))
	assert.NoError(t, user.Flush(within(t)))
}

func TestAnIdleLinkIsClosedAndAStaticPeerIsKept(t *testing.T) {
	const quick = 20 * time.Millisecond
	found, static, user := open(t, "q"), open(t, "q"), open(t)
	require.NoError(t, user.Connect(static.Endpoints()[0]))
	seed := join(t, Config{Node: user, Pace: quick})
	join(t, Config{Node: found, Pace: quick}, seed)
	join(t, Config{Node: static, Pace: quick}, seed)
	c, err := user.Consume(within(t), jms.Queue("q"), jms.ConsumerConfig{})
	require.NoError(t, err)
	require.NoError(t, c.WaitHomes(within(t), 2))
	require.NoError(t, c.Close())
	eventually(t, "only the static peer is left", func() bool { return slices.Equal(links(user), []string{static.ID()}) })
}

func TestALinkThatWasOnlySentOnIsClosedUnlessItHasBecomeStatic(t *testing.T) {
	t.Parallel()
	const quick = 20 * time.Millisecond
	sent, posted, adopted, user := open(t, "sent"), open(t, "posted"), open(t, "adopted"), open(t)
	seed := join(t, Config{Node: user, Pace: quick})
	for _, home := range []*jms.Node{sent, posted, adopted} {
		join(t, Config{Node: home, Pace: quick}, seed)
	}
	require.NoError(t, user.Send(within(t), jms.Queue("adopted"), codec.Text("tea")))
	require.NoError(t, user.Connect(adopted.Endpoints()[0]))
	require.NoError(t, user.Send(within(t), jms.Queue("sent"), codec.Text("tea")))
	require.NoError(t, user.Post(within(t), jms.Queue("posted"), codec.Text("tea")))
	require.NoError(t, user.Flush(within(t)))
	eventually(t, "only the static peer is left", func() bool { return slices.Equal(links(user), []string{adopted.ID()}) })
}

func TestAReplyOrAnAdminsCallWaitsForItsLink(t *testing.T) {
	t.Parallel()
	requester, other, worker := open(t), open(t, "q"), open(t)
	seed := join(t, Config{Name: "a", Node: requester, Pace: time.Second})
	join(t, Config{Name: "b", Node: other, Pace: time.Second}, seed)
	agree(t, "a b c", join(t, Config{Name: "c", Node: worker, Pace: time.Second}, seed))
	_, err := worker.Admin(other.ID()).Stats(within(t))
	require.ErrorIs(t, err, jms.ErrDenied, "it was asked")

	replies, err := requester.TemporaryQueue()
	require.NoError(t, err)
	assert.NoError(t, worker.Send(within(t), replies, codec.Text("done")))
}

func TestANodeThatAuthenticatesNeedsGossipKeys(t *testing.T) {
	n, err := jms.Open(jms.Config{Server: socket.Config{Security: security.PlainServer{}}})
	require.NoError(t, err)
	defer n.Close()
	_, err = Join(Config{Node: n, Bind: "127.0.0.1:*"})
	require.ErrorContains(t, err, "set gossip keys")
	join(t, Config{Node: n, Keys: [][]byte{make([]byte, 16)}})
	_, err = Join(Config{Node: n, Bind: "127.0.0.1:*", Insecure: true})
	assert.ErrorIs(t, err, jms.ErrInUse)
}

// BenchmarkThirtyNodes starts 30 nodes together, at the default pace and with one
// seed. Each of 10 queues has three homes, and each node consumes from one queue
// that is not its own.
func BenchmarkThirtyNodes(b *testing.B) {
	const size, queues = 30, 10
	var presence, attached, noticed time.Duration
	var total, most int
	for b.Loop() {
		began := time.Now()
		var groups []*Group
		var nodes []*jms.Node
		var consumers []*jms.Consumer
		var wire cable
		for i := range size {
			n := open(b, fmt.Sprint(i%queues))
			c, err := n.Consume(b.Context(), jms.Queue(fmt.Sprint((i+1)%queues)), jms.ConsumerConfig{})
			require.NoError(b, err)
			cfg := Config{Node: n, Pace: time.Second}
			if i == size-1 {
				cfg.tap = wire.tap
			}
			groups, nodes, consumers = append(groups, join(b, cfg, groups[:min(i, 1)]...)), append(nodes, n), append(consumers, c)
		}
		converge := func(count int) {
			eventually(b, "presence converges", func() bool {
				return !slices.ContainsFunc(groups[:count], func(g *Group) bool { return len(g.Members()) != count })
			})
		}
		converge(size)
		presence += time.Since(began)
		for _, c := range consumers {
			require.NoError(b, c.WaitHomes(b.Context(), size/queues))
		}
		attached += time.Since(began)
		for _, n := range nodes {
			total, most = total+len(links(n)), max(most, len(links(n)))
		}

		began = time.Now()
		wire.cut()
		converge(size - 1)
		noticed += time.Since(began)
		for i := range size {
			_, _ = groups[i].Close(), nodes[i].Close()
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(presence.Seconds()/float64(b.N), "s-to-presence")
	b.ReportMetric(attached.Seconds()/float64(b.N), "s-to-attach")
	b.ReportMetric(noticed.Seconds()/float64(b.N), "s-to-see-failure")
	b.ReportMetric(float64(total)/size/float64(b.N), "links/node")
	b.ReportMetric(float64(most), "most-links")
}
