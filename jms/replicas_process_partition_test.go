package jms

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestLeaderCutOffInANetworkNamespaceConfirmsAndDeliversNothing(t *testing.T) {
	testenv.OnlyInCI(t, "builds a network and waits for its timeouts")
	t.Parallel()
	testenv.InNetwork(t, func(network *testenv.Network) {
		s := newProcessSet(t)
		for _, name := range []string{"a", "b", "c"} {
			s.hosts[name] = network.AddHost()
			s.endpoints[name] = "tcp://" + s.hosts[name].Address + ":7400"
		}
		s.start(s.names()...)
		load := startFaultLoad(t, s.faultSet)

		// Two clients share the leader's host, and so its fate.
		old := s.awaitWhole().Leader
		strand := func(name string) *nodeProcess {
			p := startNodeProcess(t, s.hosts[old], nodeProcessConfig{Peers: slices.Collect(maps.Values(s.endpoints))}, s.dir(name)+".log")
			t.Cleanup(func() { p.crash()() })
			return p
		}
		sender, receiver := strand("sender"), strand("receiver")
		for _, text := range []string{"taken", "waiting"} {
			require.Empty(t, sender.ask(nodeRequest{Send: text, Timeout: faultTimeout}).Error)
		}
		first := receiver.ask(nodeRequest{Receive: true, Timeout: faultTimeout})
		require.Empty(t, first.Error)
		require.Equal(t, "taken", first.Received)

		try := func(text string, timeout time.Duration) (sent, received nodeAnswer) {
			sender.request(nodeRequest{Send: text, Timeout: timeout})
			receiver.request(nodeRequest{Receive: true, Timeout: timeout})
			return sender.answer(), receiver.answer()
		}

		// At first the leader cannot know that it is cut off.
		s.hosts[old].Cut()
		doubtful, received := try("doubtful", 2*time.Second)
		assert.True(t, doubtful.OutcomeUnknown || doubtful.NoLeader, "%+v", doubtful)
		assert.Empty(t, received.Received)
		assert.NotEmpty(t, received.Error)

		s.await("the old leader to say why it gives up", func() bool {
			stats := s.running[old].stats()
			return stats.Leader == "" && strings.Contains(stats.NoLeaderReason, "reaches only 1 of the 3")
		})
		refused, received := try("refused", 3*time.Second)
		for _, answer := range []nodeAnswer{refused, received} {
			assert.True(t, answer.NoLeader, answer.Error)
			assert.Contains(t, answer.Error, "majority")
			t.Log("a stranded client is told:", answer.Error)
		}
		assert.Empty(t, received.Received)

		assert.NotEqual(t, old, s.awaitLeader())
		load.awaitProgress(t)
		client := s.client()
		assert.Equal(t, []string{"waiting"}, s.stored(client, orders))

		s.hosts[old].Heal()
		s.awaitWhole()
		require.Empty(t, sender.ask(nodeRequest{Send: "healed", Timeout: faultTimeout}).Error)
		stored := s.stored(client, orders)
		for text, answer := range map[string]nodeAnswer{"doubtful": doubtful, "refused": refused} {
			if i := slices.Index(stored, text); i >= 0 && answer.OutcomeUnknown { // it may be there, once
				stored = slices.Delete(stored, i, i+1)
			}
		}
		assert.Equal(t, []string{"waiting", "healed"}, stored)
		assert.Equal(t, "waiting", receiver.ask(nodeRequest{Receive: true, Timeout: faultTimeout}).Received)
		load.finish(t)
	})
}
