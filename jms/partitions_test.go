package jms

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A keyedHome is a home of an ordered queue with a dedup window, which can be restarted.
type keyedHome struct {
	*Node
	disk *disk
	cfg  Config
}

func startKeyedHome(t *testing.T, name string, d *disk) *keyedHome {
	h := &keyedHome{disk: d, cfg: Config{
		Bind: endpoint(t, name), Authorize: allowAll,
		Resources: queues(QueueConfig{Ordered: true, DedupWindow: time.Hour}, "orders", "invoices"),
	}}
	h.restart(t)
	return h
}

func (h *keyedHome) restart(t *testing.T) {
	if h.disk == nil {
		h.Node = start(t, h.cfg)
	} else {
		h.Node = startOn(t, h.disk, h.cfg)
	}
}

// own returns the texts in the home's own queue.
func (h *keyedHome) own(t *testing.T) (texts []string) {
	page, err := h.client.call(soon(t), h.ID(), wire.Op{Kind: wire.Browse, Destination: string(orders)})
	require.NoError(t, err)
	for _, payload := range page.Payloads {
		m, err := codec.Unmarshal(payload)
		require.NoError(t, err)
		texts = append(texts, text(t, m))
	}
	return texts
}

// oneOfEach returns a message's text for each of 20 groups.
func oneOfEach(word string) (texts []string) {
	for i := range 20 {
		texts = append(texts, fmt.Sprint("g", i, " ", word))
	}
	return texts
}

// requireWholeGroups checks that each of some homes has whole groups of a size, and some.
func requireWholeGroups(t *testing.T, size int, homes ...*keyedHome) {
	t.Helper()
	total := 0
	for _, h := range homes {
		texts := h.own(t)
		require.NotEmpty(t, texts)
		for i := range 20 {
			require.Contains(t, []int{0, size}, len(ofGroup(fmt.Sprint("g", i), texts)), texts)
		}
		total += len(texts)
	}
	require.Equal(t, 20*size, total)
}

// groupAt returns a group that a home has a message of.
func groupAt(t *testing.T, h *keyedHome) string { return wire.GroupOf(grouped(h.own(t)[0])) }

func TestGroupGoesToOneHomeFromEverySenderInEveryWay(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		n := start(t, Config{Peers: []string{a.cfg.Bind, b.cfg.Bind}})
		sendGrouped(t, n, orders, oneOfEach("sent")...) // before the links are up
		require.NoError(t, a.Connect(b.cfg.Bind))
		sendGrouped(t, a.Node, orders, oneOfEach("local")...)

		s, err := n.NewSession(SessionConfig{Mode: Transacted})
		require.NoError(t, err)
		for _, text := range oneOfEach("again") {
			post(t, n, orders, grouped(text))
			post(t, b.Node, orders, grouped(text))
			require.NoError(t, s.Send(soon(t), orders, grouped(text)))
			require.NoError(t, s.Commit(soon(t)))
			_, err := n.Request(within(t, time.Second), orders, grouped(text), TimeToLive(0))
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		requireWholeGroups(t, 6, a, b)

		for _, h := range []*keyedHome{a, b} {
			require.NoError(t, s.Send(soon(t), orders, grouped(groupAt(t, h))))
		}
		assert.ErrorIs(t, s.Commit(soon(t)), ErrSpansHomes)
	})
}

func TestRepeatedIDGoesToTheHomeThatHasIt(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		for i, n := range []*Node{join(t, a.Node, b.Node), join(t, b.Node, a.Node)} {
			for _, id := range series("id", 21)[i:] {
				assert.Equal(t, i == 1, sentAsRepeat(t, n, orders, named(id)))
			}
		}
		assert.NotEmpty(t, a.own(t))
		assert.NotEmpty(t, b.own(t))
	})
}

func TestGroupsOfAHomeThatIsDownWaitAndHoldUpNoOthers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		sendGrouped(t, join(t, a.Node, b.Node), orders, oneOfEach("1")...)
		atA, atB := groupAt(t, a), groupAt(t, b)
		require.NoError(t, b.Close())
		require.NoError(t, a.Close())
		a.restart(t)

		n := start(t, Config{Peers: []string{a.cfg.Bind, b.cfg.Bind}}) // which has never seen b
		waiting, err := n.SendAsync(soon(t), orders, grouped(atB+" sent"))
		require.NoError(t, err)
		post(t, n, orders, grouped(atB+" posted"), grouped(atA+" posted"))
		sendGrouped(t, n, orders, atA+" sent")
		err = n.Send(within(t, time.Hour), orders, grouped(atB+" never"))
		assert.ErrorIs(t, err, ErrNotFound)
		assert.ErrorContains(t, err, "belongs at node "+b.ID())
		assert.Len(t, ofGroup(atA, a.own(t)), 3)
		assert.Empty(t, ofGroup(atB, a.own(t)))

		b.restart(t)
		require.NoError(t, waiting.Wait(within(t, time.Minute)))
		require.NoError(t, n.Flush(soon(t)))
		assert.Len(t, ofGroup(atB, b.own(t)), 3)
	})
}

func TestNewHomeGetsNoGroupsUntilItIsGivenAPartition(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		n := join(t, a.Node, b.Node)
		none, err := n.Admin(a.ID()).Partitions(soon(t), orders)
		require.NoError(t, err)
		assert.Empty(t, none)
		sendGrouped(t, n, orders, oneOfEach("1")...)
		c := startKeyedHome(t, "c", newDisk())
		n = join(t, a.Node, b.Node, c.Node)
		sendGrouped(t, n, orders, oneOfEach("2")...)
		requireWholeGroups(t, 2, a, b)

		moved, before := groupAt(t, b), a.own(t)
		require.NoError(t, b.Close())
		synctest.Wait()
		waiting, err := n.SendAsync(soon(t), orders, grouped(moved+" 3"))
		require.NoError(t, err)
		post(t, n, orders, grouped(moved+" 4"))
		homes, err := n.Admin(c.ID()).Partitions(soon(t), orders)
		require.NoError(t, err)
		homes[slices.Index(homes, b.ID())] = c.ID()
		require.NoError(t, n.Admin(a.ID()).SetPartitions(soon(t), orders, homes...))
		require.NoError(t, waiting.Wait(soon(t)))
		require.NoError(t, n.Flush(soon(t)))
		assert.ElementsMatch(t, []string{moved + " 3", moved + " 4"}, c.own(t))
		assert.Equal(t, before, a.own(t))

		assert.ErrorIs(t, n.Admin(a.ID()).SetPartitions(soon(t), orders, "not an id"), ErrInvalid)
		assert.ErrorIs(t, n.Admin(a.ID()).SetPartitions(soon(t), Queue("none"), a.ID()), ErrNotFound)
	})
}

func TestSenderDoesNotTakeANewHomeForTheFirstWhileThatIsDown(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := startKeyedHome(t, "a", newDisk())
		n := join(t, a.Node)
		sendGrouped(t, n, orders, "g 1")
		require.NoError(t, a.Close())
		b := startKeyedHome(t, "b", newDisk())
		require.NoError(t, n.Connect(b.cfg.Bind))
		synctest.Wait()
		assert.ErrorIs(t, n.Send(within(t, time.Hour), orders, grouped("g 2")), ErrNotFound)
		assert.Empty(t, b.own(t))
	})
}

func TestPartitionMovesByItselfOnlyWhenItsHomeHasNothingLeft(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b, c := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", nil), startKeyedHome(t, "c", newDisk())
		n := join(t, a.Node, b.Node, c.Node)
		sendGrouped(t, n, orders, oneOfEach("1")...)
		atB, atC := groupAt(t, b), groupAt(t, c)

		require.NoError(t, b.Close())
		b.restart(t) // as another node
		time.Sleep(time.Hour)
		began := time.Now()
		sendGrouped(t, n, orders, atB+" 2")
		assert.Equal(t, 10*time.Second, time.Since(began))
		assert.Equal(t, []string{atB + " 2"}, b.own(t))

		require.NoError(t, c.Delete(orders))
		synctest.Wait()
		assert.ErrorContains(t, n.Send(within(t, time.Hour), orders, grouped(atC+" 2")), "belongs at node "+c.ID())
		waiting, err := n.SendAsync(soon(t), orders, grouped(atC+" 2"))
		require.NoError(t, err)
		require.NoError(t, c.Delete(invoices))
		require.NoError(t, waiting.Wait(soon(t)))
		assert.Contains(t, append(a.own(t), b.own(t)...), atC+" 2")
	})
}

func TestOnlyHomeWithNoDirectoryIsUsedAtOnceAfterARestart(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a := startKeyedHome(t, "a", nil)
		n := join(t, a.Node)
		sendGrouped(t, n, orders, "g 1")
		require.NoError(t, a.Close())
		a.restart(t)
		time.Sleep(time.Minute)
		require.NoError(t, n.Send(within(t, time.Second), orders, grouped("g 2")))
	})
}

func TestHomesThatWereDividedApartAgreeOnTheOlderListAndSaySo(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var log bytes.Buffer
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		require.NoError(t, b.Close())
		b.cfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
		b.restart(t)
		sendGrouped(t, a.Node, orders, "g 1")
		time.Sleep(time.Second)
		sendGrouped(t, b.Node, orders, "g 2")

		sendGrouped(t, start(t, Config{Peers: []string{b.cfg.Bind, a.cfg.Bind}}), orders, "g 3")
		synctest.Wait()
		assert.Equal(t, []string{"g 1", "g 3"}, a.own(t))
		require.NoError(t, b.Close())
		assert.Contains(t, log.String(), "some groups and ids may be at two homes")
	})
}

func TestHomeRefusesAnOldSendersMessageThatBelongsElsewhere(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		sendGrouped(t, join(t, a.Node, b.Node), orders, oneOfEach("1")...)
		op := wire.Op{Kind: wire.Send, Stream: "s", Seq: 1}
		for _, h := range []*keyedHome{a, b} {
			m := grouped(groupAt(t, h) + " 2")
			m.Destination = string(orders)
			payload, err := codec.Marshal(m)
			require.NoError(t, err)
			op.Payloads = append(op.Payloads, payload)
		}
		old := dialRaw(t, a.Node, wire.Greeting{Node: "old"})
		sendRaw(t, old, op)
		refusal := awaitRaw(t, old, wire.Refuse)
		assert.EqualValues(t, 2, refusal.Seq)
		assert.Equal(t, wire.Misplaced, refusal.Error.Code)
	})
}

func TestMessagesInFlightFollowAChangeOfPartitions(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		b := startKeyedHome(t, "b", newDisk())
		slow := &slowDisk{Store: newDisk()}
		a := startOn(t, slow, Config{Bind: endpoint(t, "a"), Resources: b.cfg.Resources})
		n := join(t, a)
		sendGrouped(t, n, orders, "g 1")
		require.NoError(t, n.Connect(b.cfg.Bind))
		synctest.Wait()

		resume := slow.stall(t) // so that n does not learn of the change yet
		go func() { assert.NoError(t, a.Admin(a.ID()).SetPartitions(soon(t), orders, b.ID())) }()
		synctest.Wait()
		sent, err := n.SendAsync(soon(t), orders, grouped("g 2"))
		require.NoError(t, err)
		post(t, n, orders, grouped("g 3"))
		synctest.Wait()
		slow.gate.Store(nil)
		resume <- nil
		synctest.Wait()
		require.NoError(t, sent.Wait(soon(t)))
		require.NoError(t, n.Flush(soon(t)))
		assert.ElementsMatch(t, []string{"g 2", "g 3"}, b.own(t))
	})
}

func TestWhatFeedsAnOrderedQueueIsPartitionedToo(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		a, b := startKeyedHome(t, "a", newDisk()), startKeyedHome(t, "b", newDisk())
		for _, h := range []*keyedHome{a, b} {
			require.NoError(t, h.Declare(Resources{
				Topics:    map[string]QueueConfig{"#": {}},
				Exchanges: map[string]ExchangeConfig{"all": {Kind: FanoutExchange}},
				Bindings:  []Binding{{Exchange: "all", Queue: "orders"}, {Topic: "new.*", Queue: "orders"}},
			}))
		}
		n := join(t, a.Node, b.Node)
		for _, text := range oneOfEach("1") {
			for _, to := range []Destination{Exchange("all"), Exchange("all"), Topic("new.tea"), Topic("new.tea"), orders} {
				sendGrouped(t, n, to, text)
			}
		}
		requireWholeGroups(t, 5, a, b)
	})
}

func TestMessageWithNoGroupGoesToAnyHomeOfAnOrderedQueue(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := func(name string) Config { return Config{Bind: endpoint(t, name), Resources: queues(inOrder, "orders")} }
		a, b := startOn(t, newDisk(), cfg("a")), startOn(t, newDisk(), cfg("b"))
		n := join(t, a, b)
		sendGrouped(t, n, orders, "g 1")
		require.NoError(t, b.Close())
		synctest.Wait()
		send(t, n, orders, series("free", 20)...)
		post(t, n, orders, codec.Text("free posted"))
		require.NoError(t, n.Flush(soon(t)))
		assert.Len(t, ofGroup("free", browse(t, a, orders)), 21)
		assert.ErrorIs(t, n.Admin(a.ID()).SetPartitions(soon(t), orders, a.ID()), ErrDenied)
	})
}
