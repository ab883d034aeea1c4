package jms

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func namedIn(group, id string) *codec.Message {
	m := named(id)
	m.SetProperty("JMSXGroupID", codec.StringValue(group))
	return m
}

func inspected(t *testing.T, a *Admin, queue Destination, cfg InspectConfig) (all []MessageInfo) {
	t.Helper()
	for m, err := range a.Inspect(soon(t), queue, cfg) {
		require.NoError(t, err)
		all = append(all, m)
	}
	return all
}

// statesOf returns "ID STATE" for each message.
func statesOf(t *testing.T, a *Admin, queue Destination, cfg InspectConfig) (all []string) {
	t.Helper()
	for _, m := range inspected(t, a, queue, cfg) {
		all = append(all, m.Message.ID+" "+string(m.State))
	}
	return all
}

func firstError[T any](all func(func(T, error) bool)) error {
	for _, err := range all {
		if err != nil {
			return err
		}
	}
	return nil
}

// fillWithEachState returns the delivery of the message that is held.
func fillWithEachState(t *testing.T, n *Node) *Delivery {
	t.Helper()
	for _, m := range []*codec.Message{named("retrying"), namedIn("g", "held"), namedIn("g", "waiting"), named("ready")} {
		require.NoError(t, n.Send(soon(t), orders, m))
	}
	require.NoError(t, n.Send(soon(t), orders, namedIn("g", "aside"), Delay(time.Second)))
	require.NoError(t, n.Send(soon(t), orders, namedIn("g", "last")))
	require.NoError(t, n.Send(soon(t), orders, named("delayed"), Delay(2*time.Hour)))
	c := consume(t, n, orders, ConsumerConfig{Prefetch: -1, AckTimeout: 3 * time.Hour})
	require.NoError(t, receive(t, c, "retrying").RejectFor(soon(t), time.Hour))
	held := receive(t, c, "held")
	synctest.Wait()
	return held
}

func TestInspectShowsWhyEachMessageStays(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		_, n, admin := administered(t, newDisk(), queues(QueueConfig{Ordered: true}, "orders"))
		began := time.Now().UTC()
		fillWithEachState(t, n)
		assert.Equal(t, []string{"held held", "waiting waiting", "ready ready", "last waiting", "aside waiting", "retrying retrying", "delayed delayed"},
			statesOf(t, admin, orders, InspectConfig{}))
		assert.Equal(t, []string{"held", "waiting", "ready", "last"}, browse(t, n, orders))

		later := inspected(t, admin, orders, InspectConfig{States: []MessageState{MessageDelayed, MessageRetrying}})
		require.Len(t, later, 2)
		assert.Equal(t, []int{1, 0}, []int{later[0].Message.DeliveryCount, later[1].Message.DeliveryCount})
		assert.WithinDuration(t, began.Add(time.Hour), later[0].Due, time.Second)
		assert.WithinDuration(t, began.Add(2*time.Hour), later[1].Due, time.Second)

		held := inspected(t, admin, orders, InspectConfig{IDs: []string{"held", "ready"}, Selector: "JMSXGroupID = 'g'"})
		require.Len(t, held, 1)
		assert.Equal(t, n.ID(), held[0].Holder.Node)
		assert.True(t, held[0].Started)
		assert.WithinDuration(t, began, held[0].HeldSince, time.Second)
		assert.WithinDuration(t, began.Add(3*time.Hour), held[0].Due, time.Second)

		assert.ErrorIs(t, firstError(admin.Inspect(soon(t), orders, InspectConfig{States: []MessageState{"late"}})), ErrInvalid)
	})
}

func TestInspectGoesOnFromPageToPageInEachPart(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const each = 1100
		home := start(t, Config{Resources: queues(QueueConfig{Ordered: true}, "orders")})
		for i := range each {
			id := strconv.Itoa(i)
			require.NoError(t, home.Send(soon(t), orders, named("r"+id), TimeToLive(time.Minute)))
			require.NoError(t, home.Send(soon(t), orders, namedIn("g", "g"+id)))
			require.NoError(t, home.Send(soon(t), orders, named("d"+id), Delay(time.Hour)))
		}
		admin := home.Admin(home.ID())
		all := statesOf(t, admin, orders, InspectConfig{})
		assert.Len(t, all, 3*each)
		assert.Len(t, slices.Compact(slices.Sorted(slices.Values(all))), 3*each)
		assert.Len(t, statesOf(t, admin, orders, InspectConfig{States: []MessageState{MessageDelayed}}), each)

		answers := 0
		assert.Empty(t, inspected(t, admin, orders, InspectConfig{IDs: []string{"absent"}, Progress: func() { answers++ }}))
		assert.Greater(t, answers, 3, "a search that finds nothing still shows that it goes on")
	})
}

func TestEveryListedQueueCanBeBrowsedAndPurged(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n, admin := administered(t, newDisk(), topics("t"))
		long := strings.Repeat("é", wire.MaxName/2)
		for _, cfg := range []ConsumerConfig{{}, {Subscription: "s", Shared: true}, {Subscription: long, ClientID: long, Durable: true}} {
			cfg.Prefetch = -1
			consume(t, n, Topic("t"), cfg)
		}
		send(t, n, Topic("t"), "x")
		temporary, err := home.TemporaryQueue()
		require.NoError(t, err)
		send(t, n, temporary, "x")
		silent := startSilentHome(t, home, true, string(orders))
		post(t, home, orders, codec.Text("x"))
		synctest.Wait()
		post(t, home, orders, codec.Text("x"))
		lane := Queue(wire.LanePrefix + silent.id + "/" + string(orders))
		assert.ErrorIs(t, failureOf(admin.Purge(soon(t), lane)), ErrInUse, "its answer may be on the way")
		assert.Equal(t, silent.id, inspected(t, admin, lane, InspectConfig{})[0].MovingTo)
		require.NoError(t, silent.Close())
		time.Sleep(time.Minute)

		kinds := map[QueueKind]bool{}
		for _, q := range home.Stats().Queues {
			kinds[q.Kind()] = true
			assert.Equal(t, []string{"x"}, browse(t, n, Queue(q.Name)), q.Name)
			assert.NotEmpty(t, inspected(t, admin, Queue(q.Name), InspectConfig{}), q.Name)
			dropped, err := admin.Purge(soon(t), Queue(q.Name))
			require.NoError(t, err, q.Name)
			assert.EqualValues(t, 1, dropped, q.Name)
		}
		assert.Len(t, kinds, len(wire.OwnQueues), "each kind is tried")
		assert.NoError(t, home.Flush(soon(t)))
		assert.ErrorIs(t, firstError(n.Browse(soon(t), Queue("~durable//absent"), "")), ErrNotFound)
	})
}

func TestRightsToAListedQueueFollowItsMessages(t *testing.T) {
	everyQueue := func(a Access) bool { return strings.HasPrefix(string(a.Destination), "queue:") }
	for name, test := range map[string]struct {
		allows func(Access) bool
		// These have a letter for the subscription, the outbox and the temporary queue.
		browses, inspects, purges string
	}{
		"consume everything":    {func(a Access) bool { return a.Action == ActionConsume }, "s", "", ""},
		"administer everything": {func(a Access) bool { return a.Action == ActionAdminister }, "", "", "sot"},
		"anything with queues":  {everyQueue, "", "", "so"},
		"anything with topics":  {func(a Access) bool { return a.Destination.IsTopic() }, "so", "so", "so"},
		"anything":              {func(Access) bool { return true }, "sot", "sot", "sot"},
	} {
		t.Run(name, func(t *testing.T) {
			r := topics("t")
			r.Subscriptions = []Subscription{{Name: "a", Topic: "t"}}
			home := startOn(t, newDisk(), Config{Bind: endpoint(t, "home"), Resources: r, Authorize: func(a Access) error {
				if !test.allows(a) {
					return errors.New("no")
				}
				return nil
			}})
			post(t, home, Topic("elsewhere"), codec.Text("x"))
			temporary, err := home.TemporaryQueue()
			require.NoError(t, err)
			n := join(t, home)
			admin := n.Admin(home.ID())
			for letter, queue := range map[string]Destination{"s": "queue:~durable//a", "o": "queue:~outbox/topic:elsewhere", "t": temporary} {
				for action, try := range map[string]struct {
					allowed string
					err     error
				}{
					"browse":  {test.browses, firstError(n.Browse(soon(t), queue, ""))},
					"inspect": {test.inspects, firstError(admin.Inspect(soon(t), queue, InspectConfig{}))},
					"drop":    {test.purges, failureOf(admin.PurgeSelected(soon(t), queue, PurgeConfig{IDs: []string{"1"}}))},
					"purge":   {test.purges, failureOf(admin.Purge(soon(t), queue))},
				} {
					if strings.Contains(try.allowed, letter) {
						assert.NoError(t, try.err, "%s %s", action, queue)
					} else {
						assert.ErrorIs(t, try.err, ErrDenied, "%s %s", action, queue)
					}
				}
			}
		})
	}
}

func TestASubscriptionIsFoundAndBrowsedThroughAnyReplica(t *testing.T) {
	r := topics("t.#")
	r.Subscriptions = []Subscription{{Name: "a", ClientID: "x/y", Topic: "t.*"}}
	atSites(t, Config{Resources: r, Authorize: allowAll}, everywhere, func(t *testing.T, s *site) {
		send(t, s.node, Topic("t.1"), "x")
		id := s.home.ID()
		if s.set != nil {
			id = s.node.ID()
		}
		queue, topic, err := s.node.Admin(id).FindSubscription(soon(t), " x/y", "a ")
		require.NoError(t, err)
		assert.Equal(t, []Destination{"queue:~durable/x%2Fy/a", "topic:t.*"}, []Destination{queue, topic})
		assert.Equal(t, []string{"x"}, browse(t, s.node, queue))
		_, _, err = s.node.Admin(id).FindSubscription(soon(t), "", "a")
		assert.ErrorIs(t, err, ErrNotFound)
	})
}
