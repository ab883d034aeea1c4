package stomp

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv/testset"
	"github.com/skeinmq/skein/jms"
)

// listenAtFollower returns a listener at a follower of a replica set, and the set's leader.
func listenAtFollower(t *testing.T, r jms.Resources) (*Listener, *jms.Node) {
	replicas := testset.Start(t, jms.Config{Resources: r})
	l, err := Listen(replicas[1], Config{Bind: []string{"127.0.0.1:0"}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return l, replicas[0]
}

func TestAClientOfAFollowerKeepsItsConnectionThroughAFailover(t *testing.T) {
	t.Parallel()
	l, leader := listenAtFollower(t, jms.Resources{Queues: map[string]jms.QueueConfig{"a": {}}})
	sender, taker := dial(t, l).login(""), dial(t, l).login("")
	sender.do("SEND destination:/queue/a|one")
	first := taker.say("SUBSCRIBE id:1 destination:/queue/a ack:client-individual").expect("MESSAGE")

	require.NoError(t, leader.Close())
	sender.do("SEND destination:/queue/a|two")
	taker.say("ACK id:" + first.Get("ack")) // too late, so it comes again
	again := taker.expect("MESSAGE")
	assert.Equal(t, "one", string(again.Body))
	assert.Equal(t, "true", again.Get("redelivered"))
	for string(again.Body) == "one" { // there may be another election
		again = taker.expect("MESSAGE")
	}
	assert.Equal(t, "two", string(again.Body))
}

func TestAClientOfAFollowerCannotDeleteADeclaredSubscription(t *testing.T) {
	t.Parallel()
	l, _ := listenAtFollower(t, jms.Resources{
		Topics:        map[string]jms.QueueConfig{"news": {}},
		Subscriptions: []jms.Subscription{{Name: "s", ClientID: "stomp::c", Topic: "news"}},
	})
	dial(t, l).login("client-id:c").say(deleteDurable).refused("an operator has declared")
}

func TestAClientOfAFollowerHasTemporaryQueues(t *testing.T) {
	t.Parallel()
	l, _ := listenAtFollower(t, jms.Resources{Queues: map[string]jms.QueueConfig{"a": {}}})
	c := dial(t, l).login("")
	request := c.say("SUBSCRIBE id:1 destination:/temp-queue/r", "SUBSCRIBE id:2 destination:/queue/a", "SEND destination:/queue/a reply-to:/temp-queue/r").expect("MESSAGE")
	reply := "SEND destination:" + request.Get("reply-to")
	c.say(reply + "|tea").expectBodies("tea")
	c.say("UNSUBSCRIBE id:1", reply+" receipt:r").refused("~tmp.")
}
