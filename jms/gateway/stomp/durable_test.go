package stomp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket/security"
)

const (
	subscribeDurably = "SUBSCRIBE id:1 destination:/topic/news ack:client activemq.subscriptionName:s"
	deleteDurable    = "UNSUBSCRIBE id:1 activemq.subscriptionName:s"
	asAda, asEve     = "login:ada passcode:a client-id:c", "login:eve passcode:e client-id:c"
)

// listenForUsers serves a durable node to ada and eve. Its tests wait out the
// handover, so they run together.
func listenForUsers(t *testing.T, authorize func(jms.Access) error) *Listener {
	t.Parallel()
	users := security.AllowPasswords(map[string]string{"ada": "a", "eve": "e"})
	return listen(t, jms.Config{Dir: t.TempDir(), Authorize: authorize}, Config{Authorize: users})
}

func TestASubscriberMayReconnectAtOnce(t *testing.T) {
	l := listen(t, jms.Config{Dir: t.TempDir()}, Config{})
	require.NoError(t, l.node.DeclareQueue("solo", jms.QueueConfig{Exclusive: true}))
	for _, subscribe := range []string{subscribeDurably, "SUBSCRIBE id:1 destination:/queue/solo"} {
		for range 10 {
			c := dial(t, l).login("client-id:c")
			c.do(subscribe)
			require.NoError(t, c.say("SEND destination:/queue/a").raw.Close())
		}
	}
	assert.Zero(t, l.Stats().Errors)
}

func TestASubscriberWaitsWhileItsClosedConnectionFinishes(t *testing.T) {
	t.Parallel()
	l := listen(t, jms.Config{Dir: t.TempDir()}, Config{})
	require.NoError(t, l.node.DeclareQueue("a", jms.QueueConfig{MaxMessages: 1}))
	old := dial(t, l).login("client-id:c")
	old.do(subscribeDurably)
	require.NoError(t, old.say("SEND destination:/queue/a", "SEND destination:/queue/a|waits for room").raw.Close())

	c := dial(t, l).login("client-id:c").say(subscribeDurably + " receipt:r")
	time.Sleep(handover + 10*handoverPause) // a real connection cannot use the fake clock
	require.NoError(t, l.node.DeclareQueue("a", jms.QueueConfig{}))
	c.expect("RECEIPT")
	assert.Equal(t, "waits for room", bodies(t, l))
}

func TestASubscriberTakesOverFromItsHalfOpenConnection(t *testing.T) {
	l := listenForUsers(t, nil)
	old := dial(t, l).login(asAda)
	old.say(subscribeDurably, "SEND destination:/topic/news|71").expect("MESSAGE")

	c := dial(t, l).login(asAda)
	assert.Equal(t, "71", string(c.say(subscribeDurably).expect("MESSAGE").Body))
	old.refused("has taken over")

	dial(t, l).login(asAda).do(deleteDurable)
	c.refused("has taken over")
	assert.Len(t, l.node.Stats().Queues, 2)
}

func TestASubscriberWithNoLoginTakesOverFromAnotherMachine(t *testing.T) {
	t.Parallel()
	l := listen(t, jms.Config{Dir: t.TempDir()}, Config{})
	old := pipe(t, l).login("client-id:c") // which has no loopback address, and blocks a write that is not read
	old.do(subscribeDurably)
	c := dial(t, l).login("client-id:c")
	c.do("SEND destination:/topic/news|71")
	assert.Equal(t, "71", string(c.say(subscribeDurably).expect("MESSAGE").Body))
}

func TestOnlyANewerConnectionOfTheSameUserTakesOver(t *testing.T) {
	l := listenForUsers(t, nil)
	older, ada := dial(t, l).login(asAda), dial(t, l).login(asAda)
	ada.do(subscribeDurably)
	older.say(subscribeDurably).refused("has a consumer")
	dial(t, l).login(asEve).say(deleteDurable).refused("no linked node has the subscription")
	dial(t, l).login(asEve).do(subscribeDurably)
	ada.say("SEND destination:/topic/news").expect("MESSAGE")
	ada.say("SUBSCRIBE id:2 destination:/topic/news activemq.subscriptionName:s").refused("has a consumer")
}

func TestOnlyTheSameCertificateTakesOver(t *testing.T) {
	t.Parallel()
	ada, eve := testenv.NewCertificate(t).TLS, testenv.NewCertificate(t).TLS
	server := &tls.Config{Certificates: ada.Certificates, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	server.ClientCAs.AddCert(ada.Certificates[0].Leaf)
	server.ClientCAs.AddCert(eve.Certificates[0].Leaf)
	l := listen(t, jms.Config{Dir: t.TempDir()}, Config{Bind: []string{"tls://127.0.0.1:*"}, TLS: server})
	connect := func(as *tls.Config) *typist {
		conn, err := tls.Dial("tcp", address(l), &tls.Config{Certificates: as.Certificates, RootCAs: ada.RootCAs})
		require.NoError(t, err)
		return typeOn(t, conn).login("client-id:c")
	}
	old := connect(ada)
	old.do(subscribeDurably)
	connect(eve).say(subscribeDurably).refused("has a consumer")
	connect(ada).do(subscribeDurably)
	old.refused("has taken over")
}

func TestAClientCannotReplaceOrDeleteADeclaredSubscription(t *testing.T) {
	l := listenForUsers(t, func(a jms.Access) error {
		if a.Action == jms.ActionDeclare && (a.User != "ada" || a.Destination != jms.Topic("news")) {
			return errors.New("ask ada")
		}
		return nil
	})
	require.NoError(t, l.node.Declare(jms.Resources{Subscriptions: []jms.Subscription{
		{ClientID: "stomp:ada:c", Name: "s", Topic: "news"}, {ClientID: "stomp:eve:caf\u00e9/1", Name: "th\u00e9", Topic: "news"},
	}}))
	eve := func() *typist { return dial(t, l).login("login:eve passcode:e client-id:cafe\u0301/1") }
	const name = " durable-subscription-name:the\u0301"
	eve().do("SEND destination:/topic/news|71")
	eve().say("SUBSCRIBE id:1 destination:/topic/news.eu" + name).refused("is declared")
	eve().say("UNSUBSCRIBE id:1" + name).refused("ask ada")
	c := eve()
	assert.Equal(t, "71", string(c.say("SUBSCRIBE id:1 destination:/topic/news ack:client"+name).expect("MESSAGE").Body))
	c.say("UNSUBSCRIBE id:1" + name).refused("ask ada")

	dial(t, l).login(asAda).do(deleteDurable)
	declared := slices.DeleteFunc(l.node.Stats().Queues, func(q jms.QueueStats) bool { return !q.Declared })
	require.Len(t, declared, 1)
	assert.Equal(t, []any{"~durable/stomp:eve:caf%C3%A9%2F1/th\u00e9", int64(1)}, []any{declared[0].Name, declared[0].Messages})
}
