package stomp

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

var onlyAda = Config{Authorize: security.AllowPasswords(map[string]string{"ada": "a"})}

// expectUsers returns each value that a client which trims names would take for the next
// message's user.
func (c *typist) expectUsers() (users []string) {
	c.t.Helper()
	for _, h := range c.expect("MESSAGE").Headers {
		if strings.Trim(h.Name, " \t\u00a0\ufeff") == jms.UserID {
			users = append(users, h.Value)
		}
	}
	return users
}

func TestAMessageIsFromItsClientsLoginWhateverItsHeadersSay(t *testing.T) {
	c := dial(t, listen(t, jms.Config{SetUserID: true}, onlyAda)).login(asAda).say("SUBSCRIBE id:1 destination:/queue/a")
	for _, headers := range []string{
		"n:1", "JMSXUserID:boss", "JMSXUserID:ada JMSXUserID:boss", "skein_property_JMSXUserID:boss", "skein_property_skein_property_JMSXUserID:boss",
		"JMSXUserID:7 skein_types:JMSXUserID=int", "+JMSXUserID:boss", "JMSXUserID\t:boss", "\ufeffJMSXUserID\u00a0:boss",
	} {
		assert.Equal(t, []string{"ada"}, c.say("SEND destination:/queue/a "+headers).expectUsers(), headers)
		c.say("BEGIN transaction:t", "SEND destination:/queue/a transaction:t "+headers, "COMMIT transaction:t")
		assert.Equal(t, []string{"ada"}, c.expectUsers(), headers)
	}
}

func TestAClientWithNoLoginHasNoUser(t *testing.T) {
	c := dial(t, listen(t, jms.Config{SetUserID: true}, Config{})).login("login:boss")
	assert.Empty(t, c.say("SUBSCRIBE id:1 destination:/queue/a", "SEND destination:/queue/a JMSXUserID:boss").expectUsers())
}

func TestANodeThatSetsNoUserPassesTheHeaderOn(t *testing.T) {
	c := dial(t, listen(t, jms.Config{}, onlyAda)).login(asAda)
	assert.Equal(t, []string{"boss"}, c.say("SUBSCRIBE id:1 destination:/queue/a", "SEND destination:/queue/a JMSXUserID:boss").expectUsers())
}

func TestAnotherHomeTakesTheLoginOnlyFromAGateway(t *testing.T) {
	for gateway, want := range map[string]string{"edge": "ada", "other": "edge"} {
		home, err := jms.Open(jms.Config{
			Bind: "tcp://127.0.0.1:*", SetUserID: true, Gateways: []string{gateway}, Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"far": {}}},
			Server: socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"edge": "sesame"})},
		})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, home.Close()) })
		edge := jms.Config{Peers: home.Endpoints(), SetUserID: true, Client: socket.Config{Security: security.PlainClient{User: "edge", Password: "sesame"}}}
		c := dial(t, listen(t, edge, onlyAda)).login(asAda)
		assert.Equal(t, []string{want}, c.say("SUBSCRIBE id:1 destination:/queue/far", "SEND destination:/queue/far JMSXUserID:boss").expectUsers())
	}
}

func TestInterceptSeesAClientsUserAndAddress(t *testing.T) {
	seen := make(chan jms.Access, 3)
	c := dial(t, listen(t, jms.Config{Intercept: func(from jms.Access, m *codec.Message) error {
		seen <- from
		if m.Type == "spam" {
			return errors.New("no spam")
		}
		return nil
	}}, onlyAda)).login(asAda)
	c.say("SEND destination:/queue/a", "BEGIN transaction:t", "SEND destination:/queue/a transaction:t", "COMMIT transaction:t")
	c.say("SEND destination:/queue/a type:spam").refused("no spam")
	for range cap(seen) {
		from := <-seen
		assert.Equal(t, []any{jms.ActionSend, jms.Queue("a"), "ada", c.raw.LocalAddr().String()}, []any{from.Action, from.Destination, from.User, from.Address})
	}
}
