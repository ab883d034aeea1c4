package jms

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A site is a node that has clients, and the home of a test's resources.
type site struct {
	t    *testing.T
	node *Node
	home *Node // of a replica set, its first leader
	set  *trio // or nil
}

// The places that the home may be in. With inSet, the node is a follower.
const atNode, atPeer, inSet = "lone", "linked", "set"

// atSites runs a test on the fake clock, once for each place. cfg is the node's, but its
// Resources are the home's.
func atSites(t *testing.T, cfg Config, places []string, test func(*testing.T, *site)) {
	for _, place := range places {
		t.Run(place, func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				s, cfg := &site{t: t}, cfg
				switch place {
				case atNode:
					s.node = startOn(t, newDisk(), cfg)
					s.home = s.node
				case atPeer:
					s.home = startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: cfg.Resources})
					cfg.Resources, cfg.Peers = Resources{}, s.home.Endpoints()
					s.node = startOn(t, newDisk(), cfg)
				case inSet:
					s.set = startTrio(t, cfg)
					s.home, s.node = s.set.running[s.set.leader()], s.set.running[s.set.followers()[0]]
				}
				time.Sleep(5 * time.Second) // for the links, and for a replica set's declarations
				test(t, s)
			})
		})
	}
}

var everywhere, ownHomes = []string{atNode, atPeer, inSet}, []string{atNode, inSet}

// forClients returns the configuration of a node that lets clients do anything.
func forClients(cfg QueueConfig) Config {
	return Config{Resources: queues(cfg, "orders", "other"), Authorize: func(Access) error { return nil }}
}

// A guest is a client's session, with what tests do through it.
type guest struct {
	t *testing.T
	session.Session
}

func (s *site) open() guest     { return s.openAs(session.Config{}) }
func (s *site) openAMQP() guest { return s.openAs(session.Config{AMQP: true}) }

func (s *site) openAs(cfg session.Config) guest {
	g := guest{s.t, s.node.NewListenerSession(cfg)}
	s.t.Cleanup(g.Close)
	return g
}

func addressed(to Destination, m *codec.Message) *codec.Message {
	m.Destination, m.Persistent = string(to), true
	return m
}

func (g guest) sendAsync(to Destination, m *codec.Message) session.Receipt {
	g.t.Helper()
	r, err := g.Send(soon(g.t), addressed(to, m))
	require.NoError(g.t, err)
	return r
}

func (g guest) put(to Destination, texts ...string) {
	g.t.Helper()
	for _, text := range texts {
		require.NoError(g.t, g.sendAsync(to, codec.Text(text)).Wait(soon(g.t)))
	}
}

func (g guest) consume(from Destination, cfg session.ConsumerConfig) session.Consumer {
	g.t.Helper()
	c, err := g.Consume(soon(g.t), string(from), cfg)
	require.NoError(g.t, err)
	return c
}

// take receives until a second brings nothing. It expects a message for each letter of want.
func (g guest) take(c session.Consumer, want string) (all []session.Delivery) {
	g.t.Helper()
	var err error
	for err == nil {
		all, err = c.Receive(within(g.t, time.Second), all)
	}
	require.ErrorContains(g.t, err, "deadline exceeded")
	var got strings.Builder
	for _, d := range all {
		got.WriteString(text(g.t, d.Message))
	}
	require.Equal(g.t, want, got.String())
	return all
}

func settlement(kind wire.Kind, deliveries ...session.Delivery) session.Settlement {
	s := session.Settlement{Kind: kind}
	for _, d := range deliveries {
		s.Numbers = append(s.Numbers, d.Number)
	}
	return s
}

func (g guest) confirm(kind wire.Kind, deliveries ...session.Delivery) error {
	return g.SettleAndConfirm(settlement(kind, deliveries...)).Wait(soon(g.t))
}

func (g guest) create(q wire.Queue) session.Description {
	g.t.Helper()
	d, err := g.Create(soon(g.t), &wire.Resources{Queues: []wire.Queue{q}})
	require.NoError(g.t, err)
	return d
}

// find returns the error of Describe.
func (g guest) find(d Destination) error {
	_, err := g.Describe(soon(g.t), string(d))
	return err
}

func TestASessionActsAsItsClient(t *testing.T) {
	var intercepted Access
	cfg := Config{Resources: queues(QueueConfig{}, "orders"), SetUserID: true}
	cfg.Intercept = func(from Access, _ *codec.Message) error {
		intercepted = from
		return nil
	}
	cfg.Authorize = func(a Access) error {
		if a.User != "ada" || a.Address != "10.0.0.1:5" {
			return errors.New("ask ada")
		}
		return nil
	}
	atSites(t, cfg, ownHomes, func(t *testing.T, s *site) {
		ada, eve := s.openAs(session.Config{User: "ada", Address: "10.0.0.1:5"}), s.openAs(session.Config{User: "eve"})
		ada.put(orders, "a")
		assert.Equal(t, []any{"ada", "10.0.0.1:5", orders}, []any{intercepted.User, intercepted.Address, intercepted.Destination})
		assert.True(t, wire.HasUser(ada.take(ada.consume(orders, session.ConsumerConfig{}), "a")[0].Message, "ada"))

		ctx, m := soon(t), addressed(orders, codec.Text("e"))
		for name, err := range map[string]error{
			"allow":    eve.Allow(wire.MaySend, string(orders)),
			"send":     failureOf(eve.Send(ctx, m)),
			"commit":   failureOf(eve.Commit(ctx, []*codec.Message{m}, nil)),
			"consume":  failureOf(eve.Consume(ctx, string(orders), session.ConsumerConfig{})),
			"get":      failureOf(eve.Get(ctx, string(orders))),
			"describe": eve.find(orders),
			"create":   failureOf(eve.Create(ctx, &wire.Resources{Queues: []wire.Queue{{Name: "new"}}})),
			"unbind":   eve.Unbind(ctx, wire.Binding{Queue: "orders", Exchange: "x"}),
			"purge":    failureOf(eve.Purge(ctx, string(orders))),
			"delete":   failureOf(eve.Delete(ctx, string(orders), wire.Terms{})),
		} {
			assert.ErrorIs(t, err, ErrDenied, name)
		}
		require.NoError(t, eve.Provide(ctx, &wire.Resources{Queues: []wire.Queue{{Name: "promised"}}}))
		assert.NoError(t, ada.find(Queue("promised")))
	})
}

func failureOf[T any](_ T, err error) error { return err }

func TestAnyoneSendsToATemporaryAndOnlyItsSessionDoesMore(t *testing.T) {
	cfg := Config{Authorize: func(Access) error { return errors.New("no") }}
	atSites(t, cfg, ownHomes, func(t *testing.T, s *site) {
		for _, prefix := range []string{wire.QueuePrefix, wire.TopicPrefix} {
			owner, other := s.open(), s.open()
			name, err := owner.Temporary(prefix, wire.Queue{})
			require.NoError(t, err)
			made := Destination(name)
			c := owner.consume(made, session.ConsumerConfig{})
			other.put(made, "a")
			owner.take(c, "a")
			assert.ErrorIs(t, failureOf(other.Consume(soon(t), name, session.ConsumerConfig{})), ErrDenied)
			assert.ErrorIs(t, failureOf(other.Delete(soon(t), name, wire.Terms{})), ErrDenied)

			owner.Close()
			assert.ErrorIs(t, other.sendAsync(made, codec.Text("late")).Wait(soon(t)), ErrNotFound)
		}
		assert.ErrorIs(t, s.open().Allow(wire.MaySend, "queue:~outbox/queue:a"), ErrDenied)
	})
}

func TestClosingASessionUndoesWhatItHeld(t *testing.T) {
	atSites(t, forClients(QueueConfig{MaxMessages: 2}), everywhere, func(t *testing.T, s *site) {
		g, next := s.open(), s.open()
		g.create(wire.Queue{Name: "mine", Session: "any"})
		g.put(orders, "a", "b")
		got, err := g.Get(soon(t), string(orders))
		require.NoError(t, err)
		c := g.consume(orders, session.ConsumerConfig{})
		g.take(c, "b")
		waiting := g.sendAsync(orders, codec.Text("c"))
		time.Sleep(time.Second)

		g.Close()
		assert.ErrorIs(t, waiting.Wait(soon(t)), net.ErrClosed)
		assert.ErrorIs(t, failureOf(c.Receive(soon(t), nil)), net.ErrClosed)
		assert.ErrorIs(t, failureOf(g.Send(soon(t), addressed(orders, codec.Text("d")))), net.ErrClosed)
		assert.ErrorIs(t, g.confirm(wire.Ack, got.Delivery), ErrStale)
		assert.ErrorIs(t, next.find(Queue("mine")), ErrNotFound)
		c = next.consume(orders, session.ConsumerConfig{})
		again := next.take(c, "ab")
		assert.True(t, again[0].Redelivered && again[1].Redelivered)
		require.NoError(t, next.confirm(wire.Ack, again...))
		next.take(c, "")
	})
}
