package jms

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// forbid returns an Authorize that allows all but an action on some destinations.
func forbid(action Action, destinations ...Destination) func(Access) error {
	return func(a Access) error {
		if a.Action == action && slices.Contains(destinations, a.Destination) {
			return errors.New("forbidden")
		}
		return nil
	}
}

func reconfigure(t *testing.T, n *Node, cfg Config) ReloadResult {
	t.Helper()
	report, err := n.Reconfigure(soon(t), cfg)
	require.NoError(t, err)
	synctest.Wait()
	return report
}

func TestALostRightEndsAConsumerAndFreesItsMessages(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		r := queues(QueueConfig{}, "lost", "kept")
		r.Topics = topics("#").Topics
		home, client := pair(t, r)
		lost, kept := consume(t, client, Queue("lost"), ConsumerConfig{}), consume(t, client, Queue("kept"), ConsumerConfig{})
		subscriber := consume(t, client, Topic("a.*"), ConsumerConfig{})
		send(t, home, Queue("lost"), "held")
		send(t, home, Queue("kept"), "held")
		held, stillHeld := receive(t, lost, "held"), receive(t, kept, "held")

		reconfigure(t, home, Config{Authorize: forbid(ActionConsume, Queue("lost"), Topic("a.*"))})
		send(t, home, Queue("lost"), "later")
		send(t, home, Topic("a.b"), "later")
		for _, c := range []*Consumer{lost, subscriber} {
			_, err := c.Receive(soon(t))
			assert.ErrorIs(t, err, ErrDenied)
		}
		assert.Error(t, held.Ack(soon(t)))
		assert.NoError(t, stillHeld.Ack(soon(t)))
		assert.ElementsMatch(t, []string{"held", "later"}, browse(t, home, Queue("lost")))

		reconfigure(t, home, Config{})
		time.Sleep(time.Minute)
		assert.ElementsMatch(t, []string{"held", "later"}, receiveAll(t, lost))
	})
}

func TestTheRightToHostComesAndGoes(t *testing.T) {
	for name, cfg := range map[string]QueueConfig{"plain": {}, "keyed": {DedupWindow: time.Hour}} {
		t.Run(name, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				q := Queue("q")
				home := start(t, Config{Bind: endpoint(t, "home"), Resources: queues(cfg, "q", "other")})
				allowed := Config{Peers: home.Endpoints()}
				forbidden := Config{Peers: home.Endpoints(), Authorize: forbid(ActionHost, q)}
				n := start(t, forbidden)
				consumer := consume(t, n, q, ConsumerConfig{})
				for round := range 2 {
					assert.Error(t, n.Send(within(t, time.Second), q, named(fmt.Sprint("refused", round))))
					require.NoError(t, n.Post(soon(t), q, named(fmt.Sprint("posted", round))))
					send(t, home, q, "direct")
					send(t, n, Queue("other"), "unaffected")
					assert.Empty(t, consumer.Homes())
					assert.Equal(t, []string{"direct"}, browse(t, home, q))

					reconfigure(t, n, allowed)
					require.NoError(t, n.Send(soon(t), q, named(fmt.Sprint("sent", round))))
					require.NoError(t, n.Flush(soon(t)))
					assert.Len(t, receiveAll(t, consumer), 3)
					reconfigure(t, n, forbidden)
				}

				require.NoError(t, home.Delete(q))
				synctest.Wait()
				reconfigure(t, n, allowed)
				assert.ErrorIs(t, n.WaitHome(within(t, time.Second), q), ErrNotFound, "what the peer has withdrawn does not come back")
			})
		})
	}
}

func TestAHandshakeThatAReloadOvertakesIsJudgedAgain(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		judging, reloaded := make(chan struct{}), make(chan struct{})
		announce := sync.OnceFunc(func() { close(judging) })
		cfg := Config{Bind: endpoint(t, "home"), Server: socket.Config{
			Security: security.PlainServer{},
			Authorize: func(context.Context, security.Client) (string, error) {
				announce()
				<-reloaded
				return "ann", nil
			},
		}}
		home := start(t, cfg)
		client := start(t, Config{Peers: home.Endpoints(), Client: socket.Config{Security: security.PlainClient{User: "ann", Password: "p"}}})
		<-judging
		cfg.Server.Authorize = security.AllowPasswords(map[string]string{"bo": "p"})
		reconfigure(t, home, cfg)
		close(reloaded)
		_, err := client.WaitPeer(within(t, 10*time.Second), cfg.Bind)
		assert.ErrorIs(t, err, socket.ErrRejected)
		assert.Empty(t, home.Stats().Peers)
	})
}

func TestNoRequestIsRefusedWhileItsUserAndItsRuleAreRenamed(t *testing.T) {
	named := func(user string) Config {
		return Config{
			Bind:   endpoint(t, "home"),
			Server: socket.Config{Authorize: func(context.Context, security.Client) (string, error) { return user, nil }},
			Authorize: func(a Access) error {
				if a.User != user {
					return errors.New("forbidden")
				}
				return nil
			},
		}
	}
	home := start(t, named("0"))
	client := join(t, home)
	_, err := client.WaitPeer(soon(t), home.Endpoints()[0])
	require.NoError(t, err)
	home.client.mu.Lock()
	l := home.client.conns[client.ID()].link
	home.client.mu.Unlock()

	// With more of these than cores, some are interrupted for the whole of a reload.
	ctx := within(t, time.Second)
	var asking sync.WaitGroup
	for range 2 * runtime.GOMAXPROCS(0) {
		asking.Go(func() {
			for ctx.Err() == nil && assert.NoError(t, home.access.guard(l, wire.MaySend, "queue:q")) {
				continue
			}
		})
	}
	for i := 1; ctx.Err() == nil; i++ {
		_, err := home.Reconfigure(soon(t), named(fmt.Sprint(i)))
		assert.NoError(t, err)
	}
	asking.Wait()
}

func TestAClientsConsumerThatAReloadOvertakesIsJudgedAgain(t *testing.T) {
	cfg := forClients(QueueConfig{})
	judging, reloaded := make(chan struct{}), make(chan struct{})
	cfg.Authorize = func(Access) error {
		close(judging)
		<-reloaded
		return nil
	}
	n := start(t, cfg)
	client := n.NewListenerSession(session.Config{})
	defer client.Close()
	go func() {
		defer close(reloaded)
		<-judging
		_, err := n.Reconfigure(soon(t), Config{Authorize: forbid(ActionConsume, orders)})
		assert.NoError(t, err)
	}()
	_, err := client.Consume(soon(t), string(orders), session.ConsumerConfig{})
	assert.ErrorIs(t, err, ErrDenied)
}

func TestAReplicaSetsHomeEndsTheLinksThatItHasDialledToAServerNoLongerTrusted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		replicas, other := security.GenerateKey(), security.GenerateKey()
		server := func(key security.SecretKey) socket.Config {
			return socket.Config{Security: security.CurveServer{Secret: key}, Authorize: security.AllowAnyKey()}
		}
		client := security.CurveClient{Secret: replicas, Server: replicas.Public(), Servers: []security.PublicKey{other.Public()}}
		peer := start(t, Config{Bind: endpoint(t, "peer"), Server: server(other)})
		cfg := Config{Peers: peer.Endpoints(), Server: server(replicas), Client: socket.Config{Security: client}}
		s := startTrio(t, cfg)
		s.until("links from three replicas and their home", func() bool { return len(peer.Stats().Peers) == 4 })

		client.Servers = nil
		cfg.Client.Security = client
		for _, replica := range s.running {
			reconfigure(t, replica, cfg)
		}
		time.Sleep(10 * time.Second)
		assert.Empty(t, peer.Stats().Peers)
		s.stop(s.leader())
		s.leader()
		time.Sleep(10 * time.Second)
		assert.Empty(t, peer.Stats().Peers, "the next leader's home has the new settings too")
	})
}

func TestGatewaysChangeOnLinksThatAreUp(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := Config{Bind: endpoint(t, "home"), SetUserID: true, Resources: queues(QueueConfig{}, "q"), Server: socket.Config{
			Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"edge": "p"}),
		}}
		home := start(t, cfg)
		edge := start(t, Config{Peers: home.Endpoints(), SetUserID: true, Client: socket.Config{Security: security.PlainClient{User: "edge", Password: "p"}}})
		consumer := consume(t, home, Queue("q"), ConsumerConfig{})
		for _, step := range []struct {
			gateways []string
			user     string
		}{{nil, "edge"}, {[]string{"edge"}, "ann"}, {nil, "edge"}} {
			cfg.Gateways = step.gateways
			reconfigure(t, home, cfg)
			require.NoError(t, edge.Send(soon(t), Queue("q"), codec.Text("tea"), OnBehalfOf("ann")))
			user, _ := receive(t, consumer, "tea").Property(UserID).AsString()
			assert.Equal(t, step.user, user)
		}
	})
}

func TestReconfigureTakesAllOrNothingAndNamesWhatNeedsARestart(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, client := pair(t, queues(QueueConfig{}, "q"))
		require.NoError(t, home.Connect("inproc://by-hand"))
		for _, bad := range []Config{
			{Peers: []string{"tcp://nowhere"}},
			{Peers: []string{"pigeon://loft"}},
			{Resources: Resources{Bindings: []Binding{{Queue: "q", Exchange: "missing"}}}},
			{Client: socket.Config{Security: security.CurveClient{}}},
		} {
			bad.Authorize = forbid(ActionSend, Queue("q"))
			_, err := home.Reconfigure(soon(t), bad)
			assert.Error(t, err)
			send(t, client, Queue("q"), "tea")
		}
		report := reconfigure(t, home, Config{Bind: home.Endpoints()[0], Dir: "data", Peers: []string{"inproc://new"}, Server: socket.Config{Security: security.PlainServer{}}})
		assert.Equal(t, ReloadResult{Changed: []string{"Peers: added inproc://new"}, NeedsRestart: []string{"Dir", "Server.Security"}}, report)
		assert.Equal(t, ReloadResult{Changed: []string{"Peers: removed inproc://new"}}, reconfigure(t, home, Config{Bind: home.Endpoints()[0]}))
		assert.NoError(t, home.Disconnect("inproc://by-hand"))
	})
}

func TestAdminReloadRunsTheProgramsHookIfARuleAllowsIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var refusal error
		want := ReloadResult{Changed: []string{"a"}, NeedsRestart: []string{"b"}, Undeclared: []string{"c"}, Warnings: []string{"d"}, Disconnected: 2}
		home := start(t, Config{Bind: endpoint(t, "home"), OnReload: func(context.Context, *Node) (ReloadResult, error) { return want, refusal }})
		client := join(t, home)
		admin := client.Admin(home.ID())
		_, err := admin.Reload(soon(t))
		assert.ErrorIs(t, err, ErrDenied)

		reconfigure(t, home, Config{Authorize: forbid("")})
		got, err := admin.Reload(soon(t))
		require.NoError(t, err)
		assert.Equal(t, want, got)

		want.Changed = slices.Repeat([]string{"\x1b[2J\xff"}, 5000)
		got, err = admin.Reload(soon(t))
		require.NoError(t, err)
		assert.Equal(t, []string{"\uFFFD[2J\uFFFD", "and 4001 more"}, got.Changed[998:])

		refusal = errors.Join(errors.New("one"), errors.New("two"))
		got, err = admin.Reload(soon(t))
		assert.ErrorIs(t, err, ErrInvalid)
		assert.EqualError(t, err, "one\ntwo")
		assert.Zero(t, got)

		_, err = client.Admin(client.ID()).Reload(soon(t))
		assert.ErrorIs(t, err, errors.ErrUnsupported)
	})
}
