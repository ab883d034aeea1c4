package jms

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestReplyReachesATemporaryDestinationThroughASharedHome(t *testing.T) {
	for range 4 { // either home may be tried first
		testenv.Bubble(t, func(t *testing.T) {
			home, asker := pair(t, queues(QueueConfig{}, "orders"))
			worker := join(t, home, start(t, Config{Bind: endpoint(t, "other"), Resources: queues(QueueConfig{}, "invoices")}))
			s, err := worker.NewSession(SessionConfig{Mode: Transacted})
			require.NoError(t, err)
			requests := consume(t, s, orders, ConsumerConfig{})

			for _, temporary := range []func() (Destination, error){asker.TemporaryQueue, asker.TemporaryTopic} {
				replyTo, err := temporary()
				require.NoError(t, err)
				replies, m := consume(t, asker, replyTo, ConsumerConfig{}), named("tea?")
				m.ReplyTo = string(replyTo)
				post(t, asker, orders, m)

				request := receive(t, requests, "tea?")
				require.NoError(t, worker.Reply(soon(t), request.Message, codec.Text("wait"), NonPersistent()))
				require.NoError(t, s.Send(soon(t), replyTo, codec.Text("2.10")))
				require.NoError(t, s.Commit(soon(t)))
				first := receive(t, replies, "wait")
				assert.Equal(t, "tea?", first.CorrelationID)
				assert.False(t, first.Persistent)
				receive(t, replies, "2.10")
			}
		})
	}
}

func TestRelayedReplyThatHasNowhereToGoIsCountedOrRefused(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, asker := pair(t, queues(QueueConfig{}, "orders"))
		worker, m := join(t, home), codec.Text("tea?")
		replyTo, err := asker.TemporaryQueue()
		require.NoError(t, err)
		m.ReplyTo = string(replyTo)
		assert.ErrorIs(t, worker.Reply(soon(t), m, codec.Text("early")), ErrNotFound)
		require.NoError(t, asker.Send(soon(t), orders, m))

		s, err := worker.NewSession(SessionConfig{Mode: Transacted})
		require.NoError(t, err)
		require.NoError(t, s.Send(soon(t), replyTo, codec.Text("in time")))
		require.NoError(t, s.Commit(soon(t)))
		receive(t, consume(t, asker, replyTo, ConsumerConfig{}), "in time")

		require.NoError(t, asker.Delete(replyTo))
		before := asker.Stats().Dropped
		require.NoError(t, worker.Reply(soon(t), m, codec.Text("late")))
		synctest.Wait()
		assert.Equal(t, before+1, asker.Stats().Dropped)

		require.NoError(t, asker.Close())
		synctest.Wait()
		assert.ErrorIs(t, worker.Reply(soon(t), m, codec.Text("too late")), ErrNotFound)
	})
}

func TestRelayCannotNameAUser(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		asker := start(t, Config{
			Bind: endpoint(t, "asker"), SetUserID: true, // and no Gateways
			Server: socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ann": "x"})},
		})
		ann := start(t, Config{
			Bind: endpoint(t, "ann"), Peers: asker.Endpoints(), SetUserID: true, Resources: queues(QueueConfig{}, "orders"),
			Client: socket.Config{Security: security.PlainClient{User: "ann", Password: "x"}},
			Intercept: func(_ Access, m *codec.Message) error {
				m.SetProperty(UserID, codec.StringValue("boss"))
				return nil
			},
		})
		replyTo, err := asker.TemporaryQueue()
		require.NoError(t, err)
		replies, m := consume(t, asker, replyTo, ConsumerConfig{}), codec.Text("tea?")
		m.ReplyTo = string(replyTo)
		require.NoError(t, asker.Send(soon(t), orders, m))

		send(t, ann, replyTo, "direct")
		user, _ := receive(t, replies, "direct").Property(UserID).AsString()
		require.Equal(t, "ann", user)
		send(t, join(t, ann), replyTo, "relayed")
		user, _ = receive(t, replies, "relayed").Property(UserID).AsString()
		assert.NotEqual(t, "boss", user)
	})
}

func TestSplitCommitMayReplyToARequesterThatHasGone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, asker := pair(t, queues(QueueConfig{}, "orders"))
		replyTo, err := asker.TemporaryQueue()
		require.NoError(t, err)
		m := codec.Text("tea?")
		m.ReplyTo = string(replyTo)
		require.NoError(t, asker.Send(soon(t), orders, m))
		require.NoError(t, asker.Close())
		synctest.Wait()

		s, err := join(t, home).NewSession(SessionConfig{Mode: Transacted, AllowSplit: true})
		require.NoError(t, err)
		receive(t, consume(t, s, orders, ConsumerConfig{}), "tea?")
		require.NoError(t, s.Send(soon(t), replyTo, codec.Text("2.10")))
		assert.NoError(t, s.Commit(soon(t)))
	})
}
