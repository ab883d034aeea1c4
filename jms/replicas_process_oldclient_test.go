package jms

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/pattern"
)

func TestClientWithNoFeaturesIsServedByTheLeaderAndRefusedByFollowers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := newPoweredSet(t, "a", "b", "c")
		s.start(s.names()...)
		client := s.client()
		require.NoError(t, client.WaitHome(soon(t), orders))
		stats := s.awaitWhole()
		synctest.Wait()
		dial := func(name string) *pattern.Dealer {
			return dialRaw(t, s.running[name].(*poweredReplica).node, wire.Greeting{Node: "old", Epoch: "first"})
		}
		// sendFromTheStart sends texts under the same numbers each time, as a client does that
		// has had no confirmation.
		sendFromTheStart := func(leader string, texts ...string) *pattern.Dealer {
			peer := dial(leader)
			greeting := awaitRaw(t, peer, wire.Hello).Greeting
			assert.Equal(t, stats.ID, greeting.Node)
			assert.True(t, greeting.Durable)
			assert.Contains(t, awaitRaw(t, peer, wire.Homes).Add, string(orders))
			op := wire.Op{Kind: wire.Send, Stream: "s", Seq: 1}
			for _, text := range texts {
				m := codec.Text(text)
				m.Destination, m.Persistent = string(orders), true
				payload, err := codec.Marshal(m)
				require.NoError(t, err)
				op.Payloads = append(op.Payloads, payload)
			}
			sendRaw(t, peer, op)
			for confirmed := 0; confirmed < len(texts); {
				confirmed = int(awaitRaw(t, peer, wire.Confirm).Seq)
			}
			return peer
		}

		for _, follower := range s.others(stats.Leader) {
			refusal := awaitRaw(t, dial(follower), wire.Bye).Error
			require.NotNil(t, refusal)
			assert.Contains(t, refusal.Text, "leader")
			assert.Contains(t, refusal.Text, s.endpoints[stats.Leader])
		}

		require.NoError(t, sendFromTheStart(stats.Leader, "tea").Close())
		s.crash(stats.Leader)
		require.Equal(t, []string{"tea"}, s.stored(client, orders))
		peer := sendFromTheStart(s.awaitLeader(), "tea", "toast")
		assert.Equal(t, []string{"tea", "toast"}, s.stored(client, orders))

		sendRaw(t, peer, wire.Op{Kind: wire.Attach, Consumer: 1, Destination: string(orders), Credit: 1})
		delivery := awaitRaw(t, peer, wire.Deliver)
		sendRaw(t, peer, wire.Op{Kind: wire.Ack, ID: 1, Consumer: 1, Tags: []uint64{delivery.Attempts[0].Tag}})
		require.Nil(t, awaitRaw(t, peer, wire.Reply).Error)
		assert.Equal(t, []string{"toast"}, s.stored(client, orders))
	})
}
