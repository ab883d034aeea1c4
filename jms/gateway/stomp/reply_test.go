package stomp

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

func TestAReplyReachesATemporaryQueueThroughASharedHome(t *testing.T) {
	home, err := jms.Open(jms.Config{Bind: "tcp://127.0.0.1:*", Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"quotes": {}}}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, home.Close()) })
	requester := dial(t, listen(t, jms.Config{Peers: home.Endpoints()}, Config{})).login("")
	replier := dial(t, listen(t, jms.Config{Peers: home.Endpoints()}, Config{})).login("")

	requester.say("SUBSCRIBE id:1 destination:/temp-queue/mine", "SEND destination:/queue/quotes reply-to:/temp-queue/mine|tea")
	request := replier.say("SUBSCRIBE id:1 destination:/queue/quotes").expect("MESSAGE")
	replier.do("SEND destination:" + request.Get("reply-to") + "|2.10")
	assert.Equal(t, "2.10", string(requester.expect("MESSAGE").Body))
}

func TestAReplyForANodeThatIsNotLinkedIsPassedOver(t *testing.T) {
	gone, err := jms.Open(jms.Config{})
	require.NoError(t, err)
	replyTo, err := gone.TemporaryQueue()
	require.NoError(t, errors.Join(err, gone.Close()))
	l, reply := listen(t, jms.Config{}, Config{}), "SEND destination:/queue/"+replyTo.Name()
	c := dial(t, l).login("")
	c.say(reply).do("SEND destination:/queue/a")
	assert.EqualValues(t, 1, l.Stats().Dropped)
	c.say(reply + " receipt:r").refused(replyTo.Name())
}
