package config

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

const login = "plain_user = 'orders'\nplain_password_file = 'password.txt'\n"

func TestTheManualsExampleServesItsPeers(t *testing.T) {
	f := load(t, strings.NewReplacer(
		"tcp://127.0.0.1:7401", "inproc://absent", `"127.0.0.1:7947"`, "", ":7400", ":*", ":9400", ":0", ":7946", ":0",
	).Replace(example(t)))
	home := open(t, f, Options{})
	shop := open(t, load(t, "[client]\n"+login), Options{Node: jms.Config{Peers: home.Node().Endpoints()}}).Node()

	orders, err := f.Destination(" new-orders")
	require.NoError(t, err)
	require.NoError(t, shop.Send(t.Context(), orders, codec.Text("tea")))
	require.ErrorIs(t, shop.Send(t.Context(), jms.Queue("ticker"), codec.Text("tea")), jms.ErrDenied)
	require.NoError(t, home.Node().Send(t.Context(), jms.Queue("ticker"), codec.Text("own")))
	assert.NotNil(t, home.Group())

	response, err := http.Get("http://" + home.Addresses()["metrics"] + "/metrics")
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)go_goroutines.*\nskein_\w+\{[^\n]*orders[^\n]*\} 1\n`, string(body))
}

func TestOptionsAddToTheFileOrOverrideIt(t *testing.T) {
	f := load(t, "node = {dir = 'data', bind = 'inproc://a'}\nqueues = {kept.max_deliveries = 3, changed.max_deliveries = 3}")
	o := Options{Bind: []string{"INPROC://a", "inproc://b"}, Node: jms.Config{
		Dir: t.TempDir(), Resources: jms.Resources{Queues: map[string]jms.QueueConfig{"kept ": {}, "changed": {MaxDeliveries: 4}, "added": {}}}, //nolint:gocritic // the space is the point
	}}
	assert.Equal(t, o.Node.Dir, f.Plan(o).Dir)
	node := open(t, f, o).Node()
	assert.Equal(t, []string{"inproc://a", "inproc://b"}, node.Endpoints())
	r, err := node.Admin(node.ID()).Resources(t.Context())
	require.NoError(t, err)
	assert.Equal(t, []int{3, 4, 10}, []int{r.Queues["kept"].MaxDeliveries, r.Queues["changed"].MaxDeliveries, r.Queues["added"].MaxDeliveries})
}

func TestSecurityFromBothFileAndOptionsIsRefused(t *testing.T) {
	err := load(t, example(t)).Check(Options{Node: jms.Config{
		Server: socket.Config{Security: security.PlainServer{}}, Authorize: func(jms.Access) error { return nil },
	}})
	assert.Regexp(t, `server: .*keep one.*\n.*access: .*keep one`, err)
}

func TestAFailedOpenLeavesNothingRunning(t *testing.T) {
	taken := open(t, new(File), Options{Metrics: "127.0.0.1:0"}).Addresses()["metrics"]
	f := load(t, fmt.Sprintf("node = {dir = 'data', bind = 'inproc://failed'}\nmetrics.bind = %q", taken))
	_, err := f.Open(Options{})
	require.ErrorContains(t, err, ":2: metrics.bind: ")
	_, err = f.Open(Options{Metrics: "127.0.0.1:*", Stomp: []string{taken}})
	require.ErrorContains(t, err, taken, "this fails with the node open")
	open(t, f, Options{Metrics: "127.0.0.1:*"})
}

func TestAPartThatStopsEndsTheService(t *testing.T) {
	s, cause := open(t, new(File), Options{}), errors.New("cable cut")
	require.NoError(t, s.Err())
	s.run("bridge", func() error { return cause })
	<-s.Node().Done()
	assert.ErrorIs(t, s.Err(), cause)

	s = open(t, new(File), Options{Metrics: "127.0.0.1:0"})
	require.NoError(t, s.Node().Close())
	<-s.Done()
	assert.ErrorIs(t, s.Err(), net.ErrClosed)
}

func TestSocketsAreFoundByNameWithTheirSecurity(t *testing.T) {
	f := load(t, "[sockets.in]\nbind = 'inproc://work'\nsecurity.plain_users_file = 'users.txt'\n"+
		"[sockets.out]\nconnect = 'inproc://work'\n[sockets.out.security]\n"+login)
	in, err := f.Socket("in")
	require.NoError(t, err)
	out, err := f.Socket("out")
	require.NoError(t, err)
	pull, push := pattern.NewPull(in.Config), pattern.NewPush(out.Config)
	defer pull.Close()
	defer push.Close()
	_, err = in.Attach(pull)
	require.NoError(t, err)
	_, err = out.Attach(push)
	require.NoError(t, err)
	require.NoError(t, push.Send(t.Context(), []byte("hi")))
	msg, err := pull.Recv(t.Context())
	require.NoError(t, err)
	assert.Equal(t, "orders", msg.Peer.User)

	_, err = f.Socket("Out")
	require.ErrorIs(t, err, ErrNotFound)
	assert.ErrorContains(t, err, `did you mean "out"?`)
}

func TestNodesFromFilesFindEachOtherByGossip(t *testing.T) {
	const member = "[discovery]\nbind = '127.0.0.1:*'\nkeys_file = 'gossip.keys'\npace = '50ms'\n"
	home := open(t, load(t, "node.bind = 'tcp://127.0.0.1:*'\nqueues.orders = {}\n"+member), Options{})
	shop := open(t, load(t, fmt.Sprintf("%sseeds = %q", member, home.Addresses()["discovery"])), Options{})
	assert.NoError(t, shop.Node().Send(t.Context(), jms.Queue("orders"), codec.Text("tea")))
}

func TestGossipOnEveryInterfaceNeedsAKey(t *testing.T) {
	for _, bind := range []string{"*:0", ":0", "0.0.0.0:*"} {
		_, err := load(t, fmt.Sprintf("\n[discovery]\nbind = %q", bind)).Open(Options{})
		assert.Regexp(t, `:2: discovery: .*nothing authenticates them`, err, bind)
	}
}
