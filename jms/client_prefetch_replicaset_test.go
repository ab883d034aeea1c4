package jms

import (
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/home"
	"github.com/skeinmq/skein/jms/internal/store"
)

// distantMajority is a replica set's store whose syncs take longer than a consumer's lookahead.
type distantMajority struct{ store.Store }

const distantSync = 2 * lookahead

func (s distantMajority) Sync() error {
	time.Sleep(distantSync)
	return s.Store.Sync()
}

func TestAFastConsumerOfASlowReplicaSetFetchesAhead(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		s := startTrio(t, withOrders())
		client := s.client()
		const messages = 200
		for i := range messages {
			require.NoError(t, client.Send(soon(t), orders, codec.Text(strconv.Itoa(i))))
		}
		synctest.Wait()
		for _, n := range s.running {
			n.replica.machine.adjust = func(cfg *home.Config) { cfg.Disk = distantMajority{cfg.Disk} }
		}
		s.stop(s.leader())

		c, began := consume(t, client, orders, ConsumerConfig{}), time.Now()
		for i := range messages {
			receive(t, c, strconv.Itoa(i))
		}
		syncs := int(time.Since(began) / distantSync) // on the fake clock, where nothing else takes time
		assert.Positive(t, syncs)
		assert.Less(t, syncs, messages/4)
	})
}
