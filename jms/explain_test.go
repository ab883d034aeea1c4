package jms

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestASendSaysThatItsNodeWasNotAdmitted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home := start(t, Config{Bind: endpoint(t, "home"), Server: socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(nil)}})
		n := start(t, Config{Peers: home.Endpoints(), Client: socket.Config{Security: security.PlainClient{User: "ann"}}})
		err := n.Send(soon(t), orders, codec.Text("a"))
		assert.ErrorIs(t, err, ErrNotFound)
		assert.ErrorIs(t, err, socket.ErrRejected)
	})
}

func TestOneKindOfNameIsNotTakenForAnother(t *testing.T) {
	n := start(t, Config{})
	assert.ErrorIs(t, n.DeclareQueue("queue:orders", QueueConfig{}), ErrInvalid)
	assert.ErrorIs(t, n.DeclareQueue("orders", QueueConfig{DeadLetters: "queue:failed"}), ErrInvalid)
	assert.ErrorIs(t, n.DeclareTopic("topic:prices", QueueConfig{}), ErrInvalid)
	assert.ErrorIs(t, n.DeclareExchange("exchange:events", ExchangeConfig{}), ErrInvalid)
	_, err := n.Admin("tcp://127.0.0.1:7400").Stats(soon(t))
	assert.ErrorIs(t, err, ErrInvalid)
}

func TestTheLogHasRefusalsAndWhatTheOutboxLoses(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var log strings.Builder
		home := start(t, Config{Bind: endpoint(t, "home"), Logger: slog.New(slog.NewTextHandler(&log, nil))})
		admin := join(t, home).Admin(home.ID())
		for range 10 {
			_, err := admin.Stats(soon(t))
			require.ErrorIs(t, err, ErrDenied)
			time.Sleep(200 * time.Millisecond)
		}
		require.NoError(t, home.Post(soon(t), orders, codec.Text("a")))
		require.NoError(t, home.Close())
		assert.Equal(t, 2, strings.Count(log.String(), "not allowed to administer"), "one each second")
		assert.Contains(t, log.String(), "destination=queue:orders count=1")
	})
}
