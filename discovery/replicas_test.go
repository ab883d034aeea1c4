package discovery

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv/testset"
	"github.com/skeinmq/skein/jms"
)

// gossipingSet returns the members of a set that has the queue orders, the leader first.
func gossipingSet(t *testing.T, seed *Group) []*jms.Node {
	members := testset.Start(t, jms.Config{Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"orders": {}}}})
	for _, n := range members {
		_, err := n.Bind(anyPort)
		require.NoError(t, err)
		join(t, Config{Node: n}, seed)
	}
	return members
}

func TestANodeFindsAReplicaSetAndEachOfItsLeaders(t *testing.T) {
	t.Parallel()
	user := open(t)
	g := join(t, Config{Node: user})
	members := gossipingSet(t, g)
	home := members[0].Stats().ReplicaSet.ID
	eventually(t, "each member offers the set's queue", func() bool {
		return len(slices.DeleteFunc(g.Members(), func(m Member) bool { return m.ReplicaSet != home || !slices.Contains(m.Homes, jms.Queue("orders")) })) == 3
	})

	require.NoError(t, user.Send(within(t), jms.Queue("orders"), codec.Text("tea")))
	require.NoError(t, members[0].Close())
	require.NoError(t, user.Send(within(t), jms.Queue("orders"), codec.Text("milk")))
	assert.Contains(t, links(user), home)
	stats, err := members[1].Admin(members[1].ID()).Stats(within(t))
	require.NoError(t, err)
	assert.EqualValues(t, 2, stats.Queues[0].Messages)
}

func TestAReplicaSetsOutboxFindsItsHomeUnderAnotherLeader(t *testing.T) {
	t.Parallel()
	seed := join(t, Config{})
	members := gossipingSet(t, seed)
	require.NoError(t, members[0].Post(within(t), jms.Queue("mail"), codec.Text("letter")))
	require.NoError(t, members[0].Close())

	mail := open(t, "mail")
	join(t, Config{Node: mail}, seed)
	require.NoError(t, members[1].Flush(within(t)))
	assert.EqualValues(t, 1, mail.Stats().Queues[0].Messages)
}

func TestAFollowersConsumerFindsTheOtherHomesOfItsReplicaSetsQueue(t *testing.T) {
	t.Parallel()
	other := open(t, "orders")
	members := gossipingSet(t, join(t, Config{Node: other}))
	c, err := members[1].Consume(within(t), jms.Queue("orders"), jms.ConsumerConfig{})
	require.NoError(t, err)
	assert.NoError(t, c.WaitHomes(within(t), 2))
}
