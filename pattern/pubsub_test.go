package pattern_test

import (
	"context"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func subscribed(t testing.TB, cfg socket.Config, prefixes ...string) *pattern.Sub {
	sub := open(t, pattern.NewSub, cfg)
	for _, p := range prefixes {
		require.NoError(t, sub.Subscribe(p))
	}
	return sub
}

// waiting returns, inside a bubble, the messages that s has, with frames joined.
func waiting(s interface{ TryRecv() (socket.Msg, error) }) (all []string) {
	for {
		synctest.Wait()
		m, err := s.TryRecv()
		if err != nil {
			return all
		}
		all = append(all, strings.Join(texts(m), "|"))
	}
}

func TestPubFiltersByPrefixAndSendsOneCopy(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pub := open(t, pattern.NewPub, defaults)
		eu, all := subscribed(t, defaults, "eu", "eu.fr"), subscribed(t, defaults, "")
		link(t, anyInproc, pub, eu, all)
		synctest.Wait()
		for _, topic := range []string{"eu.fr", "e", "us", "eu"} {
			send(t, pub, topic, "x")
		}
		assert.Equal(t, []string{"eu.fr|x", "eu|x"}, waiting(eu))
		assert.Len(t, waiting(all), 4)
		assert.EqualValues(t, 2, eu.Stats().In.Accepted, "the rest never left the publisher")
	})
}

func TestSubscriptionsAreCounted(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pub, sub := open(t, pattern.NewPub, defaults), subscribed(t, defaults, "a", "a")
		link(t, anyInproc, pub, sub)
		for _, want := range [][]string{{"a"}, nil} {
			require.NoError(t, sub.Unsubscribe("a"))
			synctest.Wait()
			send(t, pub, "a")
			assert.Equal(t, want, waiting(sub))
		}
		assert.Equal(t, socket.Drops{NoPeer: 1}, pub.Stats().Out.Dropped)
	})
}

func TestWaitSubscriberSavesTheFirstMessage(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		pub, sub := open(t, pattern.NewPub, defaults), subscribed(t, defaults, "other", "prices.")
		require.NoError(t, pub.Connect(bind(t, sub, endpoint)))
		require.NoError(t, pub.WaitSubscriber(patient(t), "prices.eu"))
		send(t, pub, "prices.eu")
		expect(t, sub, "prices.eu")
	})
}

func TestSubResubscribesWhenThePublisherComesBack(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		const topics = 50_000
		cfg := socket.Config{QueueMessages: 10}
		first, sub := open(t, pattern.NewPub, cfg), open(t, pattern.NewSub, cfg)
		addr := link(t, anyInproc, first, sub)
		for i := range topics {
			require.NoError(t, sub.Subscribe(strconv.Itoa(i)+"."))
		}
		received := spawn(t, func() { expect(t, sub, "49999.x") })
		require.NoError(t, first.Close())
		time.Sleep(time.Minute)

		second := open(t, pattern.NewPub, cfg)
		bind(t, second, addr)
		require.NoError(t, second.WaitPeers(patient(t), 1))
		synctest.Wait()
		assert.Equal(t, topics, second.Stats().Peers[0].Subscriptions)
		send(t, second, "49999.x")
		<-received
	})
}

func TestAStalledSubscriberHoldsUpNoOther(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := socket.Config{QueueMessages: 10}
		pub, stalled, lively := open(t, pattern.NewPub, cfg), subscribed(t, cfg, ""), subscribed(t, cfg, "")
		link(t, anyInproc, pub, stalled, lively)
		synctest.Wait()
		start := time.Now()
		for i := range 100 {
			sendNumbered(t, pub, i, i+1, 200_000)
			expectNumbered(t, lively, i, i+1)
		}
		assert.Zero(t, time.Since(start))
		synctest.Wait()
		peers := pub.Stats().Peers
		assert.Zero(t, peers[1].Out.Dropped)
		assert.Greater(t, peers[0].Out.Dropped.Full, uint64(50))
		assert.Len(t, receiveAll(stalled), 100-int(peers[0].Out.Dropped.Full))
	})
}

func TestLosslessPubQueuesForAllOrForNone(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := socket.Config{QueueMessages: 10, Overflow: socket.Wait}
		pub, lively, slow := open(t, pattern.NewPub, cfg), subscribed(t, defaults, ""), subscribed(t, cfg, "")
		link(t, anyInproc, pub, lively, slow)
		sent := fill(pub, 10_000)
		assert.ErrorIs(t, pub.Send(within(t, time.Second), numbered(-1, 0)), context.DeadlineExceeded)
		assert.Equal(t, series(0, sent), receiveAll(lively))
		assert.Equal(t, series(0, sent), receiveAll(slow))
	})
}

func TestXPubReportsSubscriptionsAsConfigured(t *testing.T) {
	for mode, want := range map[socket.Report][]string{
		socket.ReportFirstAndLast: {"\x01a", "\x00a"},
		socket.ReportSubscribes:   {"\x01a", "\x01a", "\x00a"},
		socket.ReportAll:          {"\x01a", "\x01a", "\x00a", "\x00a"},
		socket.ReportManual:       {"\x01a", "\x01a", "\x00a", "\x00a"},
	} {
		testenv.Bubble(t, func(t *testing.T) {
			xpub := open(t, pattern.NewXPub, socket.Config{Report: mode})
			cancels, leaves := subscribed(t, defaults, "a"), subscribed(t, defaults, "a")
			link(t, anyInproc, xpub, cancels, leaves)
			synctest.Wait()
			require.NoError(t, cancels.Unsubscribe("a"))
			synctest.Wait()
			require.NoError(t, leaves.Close())
			assert.Equal(t, want, waiting(xpub), "mode %d", mode)
		})
	}
}

func TestXPubReportsInTheOrderOfArrivalAcrossPeers(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		xpub := open(t, pattern.NewXPub, defaults)
		first, second := subscribed(t, defaults, "a", "b", "z"), open(t, pattern.NewSub, defaults)
		link(t, anyInproc, xpub, first, second)
		for _, step := range []func(string) error{second.Subscribe, first.Unsubscribe, second.Unsubscribe} {
			synctest.Wait()
			require.NoError(t, step("z"))
		}
		assert.Equal(t, []string{"\x01a", "\x01b", "\x01z", "\x00z"}, waiting(xpub))
	})
}

func TestManualXPubSendsOnlyWhatItGrants(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		xpub := open(t, pattern.NewXPub, socket.Config{Report: socket.ReportManual})
		sub := subscribed(t, defaults, "")
		link(t, anyInproc, xpub, sub)
		peer := expect(t, xpub, "\x01").Peer
		require.NoError(t, xpub.Grant(peer, "public"))
		send(t, xpub, "secret")
		send(t, xpub, "public")
		require.NoError(t, xpub.Revoke(peer, "public"))
		send(t, xpub, "public")
		assert.Equal(t, []string{"public"}, waiting(sub))

		require.NoError(t, sub.Close())
		expect(t, xpub, "\x00")
		assert.ErrorIs(t, xpub.Grant(peer, "public"), socket.ErrUnknownPeer)
	})
}

func TestXPubWelcomesEachPeer(t *testing.T) {
	xpub, sub := open(t, pattern.NewXPub, socket.Config{Welcome: "hello"}), subscribed(t, defaults, "hel")
	link(t, anyTCP, xpub, sub)
	expect(t, sub, "hello")
}

func TestXSubSendsSubscriptionsAndOtherMessagesUpstream(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		xsub, xpub, pub := open(t, pattern.NewXSub, defaults), open(t, pattern.NewXPub, defaults), open(t, pattern.NewPub, defaults)
		link(t, anyInproc, xsub, xpub, pub)
		send(t, xsub, "\x01a")
		send(t, xsub, "note", "\x01b")
		assert.Equal(t, []string{"\x01a", "note|\x01b"}, waiting(xpub))
		assert.Equal(t, socket.Drops{Unwanted: 1}, pub.Stats().In.Dropped)
		send(t, pub, "b")
		send(t, pub, "a")
		assert.Equal(t, []string{"a"}, waiting(xsub))
	})
}
