package jms

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestAnAutoDeleteQueueOfAReplicaSetWaitsForItsConsumerAtAFailover(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, Config{Resources: Resources{Queues: map[string]QueueConfig{"jobs": {}}}})
		leader := s.running[s.leader()]
		require.NoError(t, leader.Declare(Resources{Queues: map[string]QueueConfig{"kept": {AutoDelete: true}, "left": {AutoDelete: true}}}))
		leaving := s.client(s.leader())
		for queue, n := range map[string]*Node{"kept": s.client(), "left": leaving} {
			c, err := n.Consume(t.Context(), Queue(queue), ConsumerConfig{})
			require.NoError(t, err)
			require.NoError(t, c.WaitHomes(t.Context(), 1))
		}

		require.NoError(t, leaving.Disconnect(s.listed[s.leader()]))
		s.stop(s.leader())
		queues := func() (names []string) {
			for _, q := range s.running[s.leader()].Stats().Queues {
				names = append(names, q.Name)
			}
			return names
		}
		time.Sleep(time.Second)
		assert.Equal(t, []string{"jobs", "kept", "left"}, queues())
		time.Sleep(time.Minute)
		assert.Equal(t, []string{"jobs", "kept"}, queues())
	})
}
