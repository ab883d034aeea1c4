package lastvalue

import (
	"bytes"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/zmtp"
)

var roomy = Limits{Topics: 1 << 20, Bytes: 1 << 30}

// A model is a publisher and one subscriber, with a queue in each direction that the test
// moves one step at a time. Every value is a number that is used once.
type model struct {
	t *rapid.T

	// The publisher.
	store   Store
	epoch   int
	state   map[string]int
	values  int
	cursor  *Cursor
	granted map[string]bool

	requests []request
	sent     uint64
	messages []message

	// The subscriber.
	mirror   Mirror
	prefixes map[string]bool
	copy     map[string]int
	synced   bool

	// While the connection and the prefixes stay as they were at a Synced, each update is
	// either received or counted as missed.
	steady         bool
	due, accounted uint64
}

type request struct {
	prefix    string
	subscribe bool
}

type message struct {
	wire  []byte
	state map[string]int // the publisher's, as it was queued
}

const queueLength = 4

func covers(prefixes map[string]bool, topic string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(prefixes)), func(p string) bool { return strings.HasPrefix(topic, p) })
}

func (m *model) wanted(state map[string]int) map[string]int {
	state = maps.Clone(state)
	maps.DeleteFunc(state, func(topic string, _ int) bool { return !covers(m.prefixes, topic) })
	return state
}

func (m *model) queue(wire []byte) {
	m.messages = append(m.messages, message{bytes.Clone(wire), maps.Clone(m.state)})
}

func (m *model) publish(topic string, wire []byte) {
	e, err := m.store.Apply([]byte(topic), wire)
	require.NoError(m.t, err)
	if e == nil || !covers(m.granted, topic) {
		return
	}
	m.due++
	if len(m.messages) >= queueLength || m.cursor.Deferred() > 0 {
		m.cursor.Defer(e)
	} else {
		m.queue(e.Wire())
	}
}

func (m *model) set(topic string) {
	m.values++
	m.state[topic] = m.values
	m.publish(topic, AppendValue(nil, topic, []byte(strconv.Itoa(m.values))))
}

func (m *model) delete(topic string) {
	delete(m.state, topic)
	m.publish(topic, AppendDeletion(nil, topic))
}

func (m *model) toggle(prefix string) {
	m.steady = false
	if m.prefixes[prefix] {
		delete(m.prefixes, prefix)
		m.mirror.Unsubscribe(prefix, func() {})
		m.copy = m.wanted(m.copy)
	} else {
		m.prefixes[prefix], m.synced = true, false
		m.mirror.Subscribe(prefix, m.sent)
	}
	m.requests = append(m.requests, request{prefix, m.prefixes[prefix]})
	m.sent++
}

func (m *model) readRequest() {
	r := m.requests[0]
	m.requests = m.requests[1:]
	if r.subscribe {
		m.granted[r.prefix] = true
		m.cursor.Subscribe(r.prefix)
	} else {
		delete(m.granted, r.prefix)
		m.cursor.Unsubscribe(r.prefix)
	}
}

func (m *model) fill(n int) {
	m.cursor.Fill(func(wire []byte) bool {
		m.queue(wire)
		n--
		return n > 0
	})
}

func (m *model) receive() {
	next := m.messages[0]
	m.messages = m.messages[1:]
	frames, _ := zmtp.NextMessage(nil, next.wire)
	var u Update
	require.NoError(m.t, m.mirror.Apply(frames, &u))
	wasSynced := m.synced
	m.take(u, frames[2])
	m.drainMirror()
	if wasSynced && m.synced {
		require.Zero(m.t, u.Missed, "an update was missed with no gap")
	}
	if m.synced {
		require.Equal(m.t, m.wanted(next.state), m.copy)
	}
}

func (m *model) drainMirror() {
	for m.mirror.Pending() {
		var u Update
		m.mirror.Next(&u)
		if u.Kind == Deleted {
			require.Contains(m.t, m.copy, u.Topic)
		}
		m.take(u, nil)
	}
}

func (m *model) take(u Update, envelope []byte) {
	switch u.Kind {
	case Set:
		value, err := strconv.Atoi(string(envelope))
		require.NoError(m.t, err)
		require.True(m.t, covers(m.prefixes, u.Topic))
		require.Greater(m.t, value, m.copy[u.Topic], "a value came twice, or out of order")
		m.copy[u.Topic] = value
		m.accounted += 1 + u.Missed
	case Deleted:
		delete(m.copy, u.Topic)
		m.accounted += 1 + u.Missed
	case Gap:
		m.synced = false
	case Synced:
		require.False(m.t, m.synced)
		m.synced = true
	case Nothing:
	}
}

// connect starts a new connection, and loses whatever was on its way on the last.
func (m *model) connect() {
	m.cursor, m.granted = NewCursor(&m.store), map[string]bool{}
	m.messages, m.requests, m.synced, m.steady = nil, nil, false, false
	for _, prefix := range slices.Sorted(maps.Keys(m.prefixes)) {
		m.requests = append(m.requests, request{prefix, true})
	}
	m.sent = uint64(len(m.requests))
	m.mirror.Connect(strconv.Itoa(m.epoch))
	m.drainMirror()
}

func (m *model) restart() {
	m.store, m.state = NewStore(roomy), map[string]int{}
	m.epoch++
	m.connect()
}

// deliverAll moves everything, and checks where that ends.
func (m *model) deliverAll() {
	for len(m.requests) > 0 {
		m.readRequest()
	}
	for m.cursor.Pending() || len(m.messages) > 0 {
		m.fill(2)
		m.receive()
	}
	require.Zero(m.t, m.cursor.Size())
	require.Equal(m.t, m.wanted(m.state), m.copy)
	require.Equal(m.t, len(m.copy), m.mirror.topics.inOrder.Len())
	require.True(m.t, m.synced || len(m.prefixes) == 0, "it was never told that it has caught up")
	if m.steady {
		require.Equal(m.t, m.due, m.accounted)
	}
	m.steady, m.due, m.accounted = true, 0, 0
}

func (m *model) step(random *rand.Rand) {
	names := []string{"", "a", "b", "aa", "ab", "ba", "bb"}
	topic, prefix := names[random.IntN(len(names))], names[random.IntN(3)]
	switch n := random.IntN(100); {
	case n < 22:
		m.set(topic)
	case n < 36:
		m.delete(topic)
	case n < 40:
		m.toggle(prefix)
	case n < 48 && len(m.requests) > 0:
		m.readRequest()
	case n < 62:
		m.fill(1 + random.IntN(2))
	case n < 97 && len(m.messages) > 0:
		m.receive()
	case n == 97:
		m.connect()
	case n == 98 && random.IntN(3) == 0:
		m.restart()
	case n == 99:
		m.deliverAll()
	}
}

func TestASubscriberFollowsItsPublisherWhateverTheOrderOfEvents(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The faults worth finding take long runs of even steps, which rapid's own are not.
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		m := &model{t: t, mirror: NewMirror(roomy), prefixes: map[string]bool{}, copy: map[string]int{}}
		m.restart()
		for range 5000 {
			m.step(random)
		}
		m.deliverAll()
	})
}
