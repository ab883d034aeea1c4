package config

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// converse returns what a STOMP listener says to some frames, up to its hanging up.
func converse(t *testing.T, s *Service, frames string) string {
	conn, err := net.Dial("tcp", s.Addresses()["stomp"])
	require.NoError(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, frames+"DISCONNECT\nreceipt:bye\n\n\x00")
	require.NoError(t, err)
	answer, err := io.ReadAll(bufio.NewReader(conn))
	require.NoError(t, err)
	return string(answer)
}

func TestStompClientsHaveTheNodesUsersAndRules(t *testing.T) {
	s := open(t, load(t, `
		server.plain_users_file = "users.txt"
		access = [{users = "ops", actions = "send"}]
		queues.q = {}`), Options{Stomp: []string{"127.0.0.1:0"}})
	const send = "passcode:sesame\n\n\x00SEND\ndestination:/queue/q\n\n\x00"
	assert.Contains(t, converse(t, s, "CONNECT\n"+send), "login was refused")
	assert.Contains(t, converse(t, s, "CONNECT\nlogin:orders\n"+send), "no access rule")
	assert.Contains(t, converse(t, s, "CONNECT\nlogin:ops\n"+send), "receipt-id:bye")
}

func TestStompDoesNotOpenANodeThatHasCURVE(t *testing.T) {
	o := Options{Node: jms.Config{Server: socket.Config{Security: security.CurveServer{Secret: security.GenerateKey()}, Authorize: security.AllowAnyKey()}}}
	_, err := load(t, `stomp.bind = "127.0.0.1:0"`).Open(o)
	assert.ErrorContains(t, err, "give plain_users_file in [stomp]")
	s := open(t, load(t, `stomp = {bind = "127.0.0.1:0", plain_users_file = "users.txt"}`), o)
	assert.Contains(t, converse(t, s, "CONNECT\nlogin:ops\npasscode:sesame\n\n\x00"), "receipt-id:bye")
}

func TestABridgeFromTheFileMovesMessagesAndHasMetrics(t *testing.T) {
	far := open(t, load(t, `stomp = {bind = "127.0.0.1:0", plain_users_file = "users.txt"}`+"\nqueues.q = {}"), Options{})
	near := open(t, load(t, `
		queues.q = {}
		[bridges.b]
		url = "STOMP://`+far.Addresses()["stomp"]+`"
		user = "ops"
		password_file = "password.txt"
		in = [{from = "/queue/q", to = "queue:q"}]`), Options{Metrics: "127.0.0.1:0"})
	converse(t, far, "CONNECT\nlogin:ops\npasscode:sesame\n\n\x00SEND\ndestination:/queue/q\ntype:tea\n\n\x00")
	c, err := near.Node().Consume(t.Context(), jms.Queue("q"), jms.ConsumerConfig{})
	require.NoError(t, err)
	d, err := c.Receive(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "tea", d.Type)

	response, err := http.Get("http://" + near.Addresses()["metrics"] + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Contains(t, string(body), `skein_bridge_up{bridge="b"} 1`)
}

func TestTheManualsBridgesAreValid(t *testing.T) {
	manual, err := os.ReadFile("../docs/bridges.md")
	require.NoError(t, err)
	_, text, _ := strings.Cut(string(manual), "```toml")
	text, _, _ = strings.Cut(text, "```")
	f, err := read(text)
	require.NoError(t, err)
	assert.NoError(t, f.Check(Options{}))
	assert.Len(t, f.doc.Bridges, 3)
}
