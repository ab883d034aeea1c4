package jms

import (
	"errors"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestAClientThatMayNotAdministerKnowsWhichPeersAreReplicas(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{})
		client := s.client("b")
		id, err := client.WaitPeer(soon(t), s.listed["b"])
		require.NoError(t, err)
		replicas := map[string][]string{}
		for _, p := range client.Stats().Peers {
			if p.Replica != "" {
				replicas[p.Node] = []string{p.Replica, p.ReplicaSet}
			}
		}
		assert.Equal(t, map[string][]string{id: {"b", s.stats().ID}}, replicas)
	})
}

func TestABrowseGoesOnUnderTheNextLeader(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		// The leader dies as it is asked for the second page.
		var pages atomic.Int32
		var leader *Node
		cfg := withOrders()
		cfg.Authorize = func(a Access) error {
			if a.Action == ActionConsume && pages.Add(1) == 2 {
				leader.fail(errors.New("killed"))
				leader.replica.home.Load().fail(errors.New("killed"))
			}
			return nil
		}
		s := startTrio(t, cfg)
		leader = s.running[s.leader()]
		client := s.client()
		var want, got []string
		for i := range 1100 { // more than a page
			want = append(want, strconv.Itoa(i))
		}
		send(t, client, orders, want...)
		for m, err := range client.Browse(soon(t), orders, "") {
			require.NoError(t, err)
			text, err := m.Text()
			require.NoError(t, err)
			got = append(got, text)
		}
		assert.Equal(t, want, got)
		assert.Error(t, leader.Err())
	})
}
