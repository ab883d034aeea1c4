package jms

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestDescribeFindsTheOwnHomeOrALinkedOne(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{})), everywhere, func(t *testing.T, s *site) {
		g := s.open()
		g.put(orders, "a", "b", "c")
		g.take(g.consume(orders, session.ConsumerConfig{Window: 1}), "a")
		d, err := g.Describe(soon(t), string(orders))
		require.NoError(t, err)
		assert.Equal(t, []any{"orders", wire.Durable, int64(2), 1}, []any{d.Queue.Name, d.Queue.Storage, d.Ready, d.Consumers})
		assert.Equal(t, []bool{s.set != nil, s.set == nil && s.home != s.node, false}, []bool{d.Replicated, d.Elsewhere, d.Created})
		d, err = g.Describe(soon(t), "exchange:picky")
		require.NoError(t, err)
		assert.Equal(t, "picky", d.Exchange.Name)
		assert.ErrorIs(t, g.find(Queue("typo")), ErrNotFound)
	})
}

func TestOneRightOfSeveralLetsASessionDescribeOrPurge(t *testing.T) {
	cfg := withPicky(forClients(QueueConfig{}))
	cfg.Authorize = func(a Access) error {
		if string(a.Action) != a.User {
			return errors.New("each user has the right of its name")
		}
		return nil
	}
	atSites(t, cfg, ownHomes, func(t *testing.T, s *site) {
		for action, want := range map[Action][2]error{
			ActionSend: {nil, ErrDenied}, ActionConsume: {nil, ErrDenied}, ActionDeclare: {nil, nil}, ActionAdminister: {ErrDenied, nil},
		} {
			g := s.openAs(session.Config{User: string(action)})
			bind := func(key string) error {
				return failureOf(g.Create(soon(t), &wire.Resources{Bindings: []wire.Binding{{Exchange: "picky", Queue: "orders", Key: key}}}))
			}
			assert.ErrorIs(t, g.find(orders), want[0], action)
			assert.ErrorIs(t, bind("yes"), want[0], action)
			assert.ErrorIs(t, bind("new"), ErrDenied, action)
			assert.ErrorIs(t, failureOf(g.Purge(soon(t), string(orders))), want[1], action)
		}
	})
}

func TestCreateChangesNothingThatIsThere(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), ownHomes, func(t *testing.T, s *site) {
		g := s.open()
		first, second := g.create(wire.Queue{Name: "q", MaxMessages: 1}), g.create(wire.Queue{Name: "q", MaxMessages: 2})
		assert.Equal(t, []any{true, false, int64(1)}, []any{first.Created, second.Created, second.Queue.MaxMessages})

		d, err := g.Create(soon(t), &wire.Resources{Exchanges: []wire.Exchange{{Name: "x", Kind: string(FanoutExchange), Alternate: "absent"}}})
		require.NoError(t, err)
		assert.Equal(t, []any{true, "x"}, []any{d.Created, d.Exchange.Name})
		for _, b := range []wire.Binding{{Exchange: "x", Queue: "absent"}, {Exchange: "absent", Queue: "q"}} {
			assert.ErrorIs(t, failureOf(g.Create(soon(t), &wire.Resources{Bindings: []wire.Binding{b}})), ErrNotFound)
		}
	})
}

func TestWhatASessionHasCreatedCanBeSentToAtOnce(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), ownHomes, func(t *testing.T, s *site) {
		g := s.openAMQP()
		assert.False(t, g.Reaches("queue:new"))
		g.create(wire.Queue{Name: "new"})
		g.put(Queue("new"), "a")
		g.take(g.consume(Queue("new"), session.ConsumerConfig{}), "a")
	})
}

func TestPurgeDeleteAndUnbindKeepToTheirTerms(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{})), ownHomes, func(t *testing.T, s *site) {
		g := s.open()
		remove := func(d Destination, terms wire.Terms) error { return failureOf(g.Delete(soon(t), string(d), terms)) }
		g.put(orders, "a", "b", "c")
		c := g.consume(orders, session.ConsumerConfig{Window: 1})
		held := g.take(c, "a")
		assert.ErrorIs(t, remove(orders, wire.Terms{IfEmpty: true}), ErrInUse)
		assert.ErrorIs(t, remove(orders, wire.Terms{IfUnused: true}), ErrInUse)
		purged, err := g.Purge(soon(t), string(orders))
		assert.Equal(t, []any{int64(2), nil}, []any{purged, err})

		assert.ErrorIs(t, remove(Exchange("picky"), wire.Terms{IfUnused: true}), ErrInUse)
		require.NoError(t, g.Unbind(soon(t), wire.Binding{Exchange: "picky", Queue: "orders", Key: "yes"}))
		assert.NoError(t, remove(Exchange("picky"), wire.Terms{IfUnused: true}))

		c.Cancel()
		g.Settle(settlement(wire.Return, held...))
		deleted, err := g.Delete(soon(t), string(orders), wire.Terms{IfUnused: true})
		assert.Equal(t, []any{int64(1), nil}, []any{deleted, err})
		assert.ErrorIs(t, remove(orders, wire.Terms{}), ErrNotFound)
	})
}

func TestOthersCanOnlySendToASessionsOwnQueue(t *testing.T) {
	atSites(t, withPicky(forClients(QueueConfig{})), ownHomes, func(t *testing.T, s *site) {
		owner, other, ctx, mine := s.open(), s.open(), soon(t), Queue("mine")
		made := owner.create(wire.Queue{Name: "mine", Session: "any", Storage: wire.Durable})
		assert.Equal(t, !made.Replicated, made.Queue.Storage == wire.Transient, "a set stores everything")
		binding := wire.Binding{Exchange: "picky", Queue: "mine"}
		require.NoError(t, failureOf(owner.Create(ctx, &wire.Resources{Bindings: []wire.Binding{binding}})))
		for name, err := range map[string]error{
			"describe": other.find(mine),
			"create":   failureOf(other.Create(ctx, &wire.Resources{Queues: []wire.Queue{{Name: "mine"}}})),
			"bind":     failureOf(other.Create(ctx, &wire.Resources{Bindings: []wire.Binding{binding}})),
			"unbind":   other.Unbind(ctx, binding),
			"purge":    failureOf(other.Purge(ctx, string(mine))),
			"delete":   failureOf(other.Delete(ctx, string(mine), wire.Terms{})),
			"consume":  failureOf(other.Consume(ctx, string(mine), session.ConsumerConfig{})),
			"get":      failureOf(other.Get(ctx, string(mine))),
			"program":  failureOf(s.node.Consume(ctx, mine, ConsumerConfig{})),
		} {
			assert.ErrorIs(t, err, wire.Locked, name)
		}
		other.put(mine, "a")
		other.Close()
		owner.take(owner.consume(mine, session.ConsumerConfig{}), "a")
	})
}

func TestAQueueIsDeletedOnceItHasBeenUnusedForLongEnough(t *testing.T) {
	atSites(t, forClients(QueueConfig{}), ownHomes, func(t *testing.T, s *site) {
		g, q := s.open(), Queue("q")
		def := wire.Queue{Name: "q", DeleteUnusedAfter: wire.For(10 * time.Second)}
		g.create(def)
		for name, use := range map[string]func(){
			"describe": func() { require.NoError(t, g.find(q)) },
			"create":   func() { require.False(t, g.create(def).Created) },
			"get":      func() { require.NoError(t, failureOf(g.Get(soon(t), string(q)))) },
			"consume": func() {
				defer g.consume(q, session.ConsumerConfig{}).Cancel()
				time.Sleep(time.Minute)
			},
		} {
			for range 2 {
				use()
				time.Sleep(7 * time.Second)
				require.True(t, g.Reaches(string(q)), name)
			}
		}
		g.put(q, "a send is no use")
		time.Sleep(4 * time.Second)
		assert.ErrorIs(t, g.find(q), ErrNotFound)
	})
}
