package jms

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestIndexFindsEveryDestinationThatOverlaps(t *testing.T) {
	all := []Destination{Queue("a"), Queue("a.#"), Exchange("a")}
	words := []string{"a", "b", "", "*", "#"}
	for _, first := range words {
		all = append(all, Topic(first))
		for _, second := range words {
			all = append(all, Topic(first+"."+second))
			for _, third := range words {
				all = append(all, Topic(first+"."+second+"."+third))
			}
		}
	}
	var x index[Destination]
	for _, d := range all {
		x.add(string(d), d)
	}
	for _, changed := range all {
		found := x.find(string(changed))
		for _, d := range all {
			if changed.Overlaps(d) {
				assert.Contains(t, found, d, "for %s", changed)
			}
		}
	}
	for _, d := range all {
		x.remove(string(d), d)
	}
	assert.Empty(t, x.children)
}

func TestIndexPassesOverUnrelatedDestinations(t *testing.T) {
	var x index[string]
	for _, d := range []string{"queue:a", "queue:b", "topic:a", "topic:a.b.c", "topic:a.c.#", "topic:b.*", "queue:~tmp.home.owner.1"} {
		x.add(d, d)
	}
	for changed, want := range map[string][]string{
		"queue:a":       {"queue:a"},
		"queue:c":       nil,
		"topic:a.b.#":   {"topic:a.b.c"},
		"topic:a.c.d":   {"topic:a.c.#"},
		"topic:c.#":     nil,
		nodeKey("home"): {"queue:~tmp.home.owner.1"},
	} {
		assert.Equal(t, want, x.find(changed), changed)
	}
}

func TestADeclarationReachesTheConsumersAndSendsThatWaitedForIt(t *testing.T) {
	for declared, consumed := range map[string]string{"news.#": "news.eu.oil", "*.eu.*": "news.#", "news.eu.oil": "#.oil"} {
		testenv.Bubble(t, func(t *testing.T) {
			home, n := pair(t, Resources{})
			c := consume(t, n, Topic(consumed), ConsumerConfig{})
			sent, err := n.SendAsync(soon(t), Topic("news.eu.oil"), codec.Text("71"))
			require.NoError(t, err)
			require.NoError(t, home.DeclareTopic(declared, QueueConfig{}))
			require.NoError(t, sent.Wait(soon(t)))
			receive(t, c, "71")

			require.NoError(t, c.Close())
			n.client.mu.Lock()
			defer n.client.mu.Unlock()
			assert.Empty(t, n.client.watchers.consumers.children)
			assert.Empty(t, n.client.watchers.routes.children)
		})
	}
}

func TestASendThatWaitsSaysThatItsHomeHasGone(t *testing.T) {
	for _, leave := range []func(*Node) error{(*Node).Close, func(home *Node) error { return home.Delete(orders) }} {
		testenv.Bubble(t, func(t *testing.T) {
			home, n := pair(t, queues(QueueConfig{MaxMessages: 1}, "orders"))
			send(t, n, orders, "a")
			sent, err := n.SendAsync(soon(t), orders, codec.Text("b"))
			require.NoError(t, err)
			time.Sleep(time.Second)
			require.NoError(t, leave(home))
			assert.ErrorIs(t, sent.Wait(soon(t)), ErrNotFound)
		})
	}
}

// Each benchmark runs beside many consumers, and as many sends that have no home.
func BenchmarkBesideOtherDestinations(b *testing.B) {
	for _, others := range []int{100, 10_000} {
		n, err := Open(Config{})
		require.NoError(b, err)
		for i := range others {
			_, err := n.Consume(b.Context(), Queue(strconv.Itoa(i)), ConsumerConfig{})
			require.NoError(b, err)
			_, err = n.SendAsync(b.Context(), Queue(strconv.Itoa(i)), codec.Text("a"))
			require.NoError(b, err)
		}
		b.Run("declare and delete/"+strconv.Itoa(others), func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, n.DeclareQueue("orders", QueueConfig{}))
				require.NoError(b, n.Delete(orders))
			}
		})
		b.Run("close a session/"+strconv.Itoa(others), func(b *testing.B) {
			for b.Loop() {
				s, err := n.NewSession(SessionConfig{})
				require.NoError(b, err)
				require.NoError(b, s.Close())
			}
		})
		require.NoError(b, n.Close())
	}
}
