package amqp

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/testenv/testset"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/session"
)

// withLinkedHome runs a test with a client that confirms, and whose node is linked to the
// home of "far". That queue has room for one message, and has it.
func withLinkedHome(t *testing.T, test func(t *testing.T, home *jms.Node, r *rig, c *rawClient)) {
	t.Helper()
	dir := t.TempDir()
	testenv.Bubble(t, func(t *testing.T) {
		far := jms.Resources{Queues: map[string]jms.QueueConfig{"far": {MaxMessages: 1}}}
		home, err := jms.Open(jms.Config{Dir: dir, Bind: "inproc://" + t.Name(), Resources: far})
		require.NoError(t, err)
		t.Cleanup(func() { _ = home.Close() })
		r := newRig(t, jms.Config{Peers: home.Endpoints()}, Config{})
		require.NoError(t, r.node.WaitHome(t.Context(), jms.Queue("far")))
		c := r.connect()
		c.selectConfirms()
		c.publish("far", "first")
		c.expectConfirms(1)
		test(t, home, r, c)
	})
}

func TestAMessageForAHomeThatIsAwayIsNotConfirmed(t *testing.T) {
	withLinkedHome(t, func(t *testing.T, home *jms.Node, r *rig, c *rawClient) {
		require.NoError(t, home.Close())
		synctest.Wait()
		c.publish("far", "nacked")
		expect[*protocol.BasicNack](c)
		c.publish("nowhere", "unroutable")
		c.expectConfirms(3)

		tx := c.open(2)
		call[*protocol.TxSelectOk](tx, &protocol.TxSelect{})
		tx.publish("far", "rolled back")
		tx.send(&protocol.TxCommit{})
		assert.Contains(t, tx.expectChannelError(protocol.PreconditionFailed), "queue:far")
		assert.EqualValues(t, 2, r.Stats().Dropped)
	})
}

func TestABlockedMessageIsNackedWhenItsHomeGoesAway(t *testing.T) {
	withLinkedHome(t, func(t *testing.T, home *jms.Node, _ *rig, c *rawClient) {
		c.publish("far", "second")
		expect[*protocol.ConnectionBlocked](c)
		require.NoError(t, home.Close())
		expect[*protocol.ConnectionUnblocked](c)
		expect[*protocol.BasicNack](c)
	})
}

func TestABlockedMessageIsReturnedWhenItsLinkedQueueIsDeleted(t *testing.T) {
	withLinkedHome(t, func(t *testing.T, home *jms.Node, _ *rig, c *rawClient) {
		c.publishWith(&protocol.BasicPublish{RoutingKey: "far", Mandatory: true}, protocol.Properties{}, "second")
		expect[*protocol.ConnectionBlocked](c)
		require.NoError(t, home.Admin(home.ID()).Delete(t.Context(), jms.Queue("far")))
		expect[*protocol.ConnectionUnblocked](c)
		expect[*protocol.BasicReturn](c)
		c.content()
		c.expectConfirms(2)
	})
}

// withNoLeader runs a test with a client that confirms, at the only replica that is left.
func withNoLeader(t *testing.T, test func(*testing.T, *rig, *rawClient)) {
	t.Helper()
	testenv.Bubble(t, func(t *testing.T) {
		replicas := testset.Start(t, jms.Config{Authorize: func(jms.Access) error { return nil }})
		r := rigAt(t, replicas[1], Config{})
		c := r.connect()
		c.declare("q")
		require.NoError(t, r.node.DeclareQueue("ordered", jms.QueueConfig{Ordered: true}))
		c.selectConfirms()
		require.NoError(t, replicas[2].Close())
		require.NoError(t, replicas[0].Close())
		time.Sleep(5 * time.Second)
		test(t, r, c)
	})
}

func TestAMessageThatWaitsLongForAHomeBlocksItsConnection(t *testing.T) {
	withNoLeader(t, func(t *testing.T, _ *rig, c *rawClient) {
		began := time.Now()
		c.publish("q", "waits")
		c.send(&protocol.ChannelClose{})
		assert.Contains(t, expect[*protocol.ConnectionBlocked](c).Reason, "home")
		expect[*protocol.ChannelCloseOk](c)
		assert.Equal(t, session.HomeWait, time.Since(began))
	})
}

func TestACommitGivesUpOnASetWithNoLeader(t *testing.T) {
	withNoLeader(t, func(t *testing.T, _ *rig, c *rawClient) {
		tx := c.open(2)
		call[*protocol.TxSelectOk](tx, &protocol.TxSelect{})
		tx.publish("q", "rolled back")
		tx.send(&protocol.TxCommit{})
		assert.NotContains(t, c.expectConnectionError(protocol.ConnectionForced), "context")
	})
}

// The others may have a leader, at which the queue has been declared.
func TestAReplicaWithNoLeaderDoesNotCallAMessageUnroutable(t *testing.T) {
	withNoLeader(t, func(t *testing.T, _ *rig, c *rawClient) {
		c.publish("new", "not confirmed")
		assert.NotContains(t, c.expectConnectionError(protocol.ConnectionForced), "context")
	})
}

func TestAMessageThatIsWithdrawnWhileItWaitsForAHomeIsNotConfirmed(t *testing.T) {
	withNoLeader(t, func(t *testing.T, r *rig, c *rawClient) {
		c.publish("ordered", "withdrawn")
		require.NoError(t, c.conn.Close())
		time.Sleep(time.Minute)
		assert.Equal(t, Stats{Dropped: 1}, r.Stats())
	})
}
