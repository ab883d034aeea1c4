package lastvalue

import (
	"errors"
	"fmt"
	"math"

	"github.com/skeinmq/skein/internal/trie"
	"github.com/skeinmq/skein/socket"
)

// Kind says what an Update is.
type Kind uint8

// The kinds of Update. Package feed describes them.
const (
	Nothing Kind = iota // there is nothing to tell the application
	Set
	Deleted
	Gap
	Synced
)

// An Update is what a subscriber tells its application.
type Update struct {
	Kind   Kind
	Topic  string
	Missed uint64
	Cause  error // of a Gap
}

// The causes of a Gap.
var (
	ErrBehind       = errors.New("the subscriber has fallen behind")
	ErrDisconnected = errors.New("the connection to the publisher ended")
	ErrRestarted    = errors.New("the publisher has restarted")
)

// A Mirror records which topics a subscriber's application has been given, and in which
// version. It holds no values.
type Mirror struct {
	limits Limits
	topics table[knownTopic]
	bytes  int // the size of the topics' names

	prefixes trie.Trie[*subscription]
	loading  int  // subscriptions whose snapshot has yet to end
	synced   bool // the application has been given a Synced, and no Gap since

	// tick goes up whenever a connection or a snapshot begins. Each topic records the tick at
	// which it last came, which shows whether the topic has come since that beginning.
	tick            uint64
	connectionBegan uint64
	epochBegan      uint64
	epoch           string

	restarted bool // the application has yet to be told of a restart
	// A sweep deletes the topics of a prefix that have not come since the tick sweepSince.
	sweep      *scan
	sweepSince uint64
}

type knownTopic struct {
	name           string
	birth, version uint64
	seen           uint64 // Mirror.tick, when it last came
}

type subscription struct {
	// requestsBefore is how many subscriptions and cancellations go to the publisher ahead of
	// this subscription. A snapshot that began when the publisher had read only those requests
	// answers an earlier subscription.
	requestsBefore uint64

	begun, ended bool   // the state of the snapshot, on this connection
	beganAt      uint64 // the tick of its latest snapshot, or zero if it has had none
	// firstBirth is the publisher's latest birth when the first snapshot of this epoch began,
	// and lastBirth when the latest snapshot began. The subscriber is due every update of a
	// topic that is born later.
	firstBirth, lastBirth uint64
}

// NewMirror returns the mirror of a subscriber that has no prefix yet. The mirror allows twice
// the limits, since it holds the old topics beside the new ones until a snapshot ends.
func NewMirror(limits Limits) Mirror {
	return Mirror{limits: limits, topics: newTable[knownTopic]()}
}

// Has reports whether prefix is subscribed to.
func (m *Mirror) Has(prefix string) bool { return m.prefixes.Find(prefix) != nil }

// Subscribe adds a prefix, which the mirror must not have. The prefix's request follows
// requestsBefore others on the connection.
func (m *Mirror) Subscribe(prefix string, requestsBefore uint64) {
	m.prefixes.Insert(prefix).Value = &subscription{requestsBefore: requestsBefore}
	m.loading++
	m.synced = false
}

// Renumber notes that the requests after the first sent ones have been merged, leaving at most
// one request for each prefix.
func (m *Mirror) Renumber(sent uint64) {
	m.prefixes.Walk(func(_ string, s *subscription) { s.requestsBefore = min(s.requestsBefore, sent) })
}

// forgetStep is how many topics Unsubscribe looks at between its pauses.
const forgetStep = 1024

// Unsubscribe removes a prefix, which the mirror must have, and forgets the topics that match
// no other prefix. A million topics take half a second, so Unsubscribe calls pause from time
// to time. The mirror may be used during pause.
func (m *Mirror) Unsubscribe(prefix string, pause func()) {
	if !m.prefixes.Find(prefix).Value.ended {
		m.loading--
	}
	m.prefixes.Remove(prefix)
	var some []*knownTopic
	for place := newScan(prefix); ; pause() {
		some = some[:0]
		for t := range m.topics.rest(place) {
			some = append(some, t)
			if len(some) == forgetStep {
				break
			}
		}
		for _, t := range some {
			if !m.prefixes.Matches([]byte(t.name)) {
				m.forget(t)
			}
		}
		if len(some) < forgetStep {
			return
		}
	}
}

// Connect starts a connection to a publisher. Every message of the last connection must have
// been applied.
func (m *Mirror) Connect(epoch string) {
	m.restarted = m.epochBegan > 0 && epoch != m.epoch
	m.tick++
	m.connectionBegan = m.tick
	if m.epochBegan == 0 || m.restarted {
		m.epoch, m.epochBegan = epoch, m.tick
	}
	m.loading, m.synced = 0, false
	m.prefixes.Walk(func(_ string, s *subscription) {
		m.loading++
		s.requestsBefore, s.begun, s.ended = 0, false, false
		if m.restarted {
			s.firstBirth = 0
		}
	})
}

// Pending reports whether Next must be called before another message may be applied.
func (m *Mirror) Pending() bool { return m.restarted || m.sweep != nil }

// Next sets u to the next pending update. It leaves u as it is if there turns out to be none.
func (m *Mirror) Next(u *Update) {
	if m.restarted {
		m.restarted = false
		u.Kind, u.Cause = Gap, ErrRestarted
	} else if t := m.nextVanished(); t != nil {
		m.forget(t)
		u.Kind, u.Topic = Deleted, t.name
	} else {
		m.sweep = nil
	}
}

func (m *Mirror) nextVanished() *knownTopic {
	for t := range m.topics.rest(m.sweep) {
		if t.seen < m.sweepSince {
			return t
		}
	}
	return nil
}

// Apply takes in a publisher's message. If the message yields an update, Apply sets u, which
// must be zero. The envelope of a Set is the last frame. After an error, the connection's
// other messages must not be applied.
func (m *Mirror) Apply(frames [][]byte, u *Update) error {
	s, err := parseStamp(frames)
	if err != nil {
		return err
	}
	switch s.kind { // a later release may add kinds
	case kindValue, kindDeletion:
		t := m.topics.find(frames[1])
		if t == nil {
			return m.discover(frames[1], s, u)
		}
		m.update(t, s, u)
	case kindBegin:
		m.begin(string(frames[1]), s.birth, s.version)
	case kindEnd:
		m.end(string(frames[1]))
	case kindBehind:
		m.synced = false
		u.Kind, u.Cause = Gap, ErrBehind
	case kindSynced:
		if !m.synced && m.loading == 0 {
			m.synced = true
			u.Kind = Synced
		}
	}
	return nil
}

// update is Apply for an update of a topic that the application has.
func (m *Mirror) update(t *knownTopic, s stamp, u *Update) {
	switch {
	case t.seen < m.epochBegan:
		u.Missed = s.version - 1
	case s.birth > t.birth:
		u.Missed = s.version // the deletion, and the values before this one
	case s.birth < t.birth:
		return // a deferred deletion, which a snapshot has overtaken
	case s.version <= t.version:
		t.seen = m.tick
		return
	default:
		u.Missed = s.version - t.version - 1
	}
	t.birth, t.version, t.seen = s.birth, s.version, m.tick
	u.Kind, u.Topic = Set, t.name
	if s.kind == kindDeletion {
		u.Kind = Deleted
		m.forget(t)
	}
}

// discover is Apply for an update of a topic that the application does not have.
func (m *Mirror) discover(topic []byte, s stamp, u *Update) error {
	firstBirth, lastBirth, wanted := m.births(topic)
	switch {
	case !wanted: // a snapshot will have it, if it is wanted later
	case s.kind == kindDeletion && s.birth > lastBirth:
		u.Kind, u.Topic, u.Missed = Deleted, string(topic), s.version-1
	case s.kind == kindDeletion: // it may have been swept already, and must not be deleted twice
	case m.topics.len()/2 >= m.limits.Topics || (m.bytes+len(topic))/2 > m.limits.Bytes:
		// Stale topics may be what fills the mirror, and then no snapshot could ever reach its
		// end to delete them. So sweep now. The topics that the publisher still has will come
		// again.
		m.sweep, m.sweepSince = newScan(""), m.connectionBegan
		return fmt.Errorf("%w: the publisher has more topics than twice this subscriber's MaxTopics or MaxBytes allow", socket.ErrLimit)
	default:
		t := &knownTopic{name: string(topic), birth: s.birth, version: s.version, seen: m.tick}
		m.topics.add(t.name, t)
		m.bytes += len(t.name)
		u.Kind, u.Topic = Set, t.name
		if s.birth > firstBirth {
			u.Missed = s.version - 1
		}
	}
	return nil
}

// births looks at the subscriptions that match topic and whose snapshots have begun. It
// returns the least of their firstBirth, and the greatest of their lastBirth.
func (m *Mirror) births(topic []byte) (first, last uint64, found bool) {
	first = math.MaxUint64
	for node := &m.prefixes; node != nil; node, topic = node.Step(topic) {
		if s := node.Value; s != nil && s.begun {
			first, last, found = min(first, s.firstBirth), max(last, s.lastBirth), true
		}
	}
	return first, last, found
}

func (m *Mirror) begin(prefix string, births, requests uint64) {
	node := m.prefixes.Find(prefix)
	if node == nil || requests <= node.Value.requestsBefore {
		return
	}
	s := node.Value
	if s.ended {
		m.loading++
	}
	if s.beganAt == 0 {
		s.firstBirth = births
	}
	m.tick++
	m.synced = false
	s.begun, s.ended, s.beganAt, s.lastBirth = true, false, m.tick, births
}

func (m *Mirror) end(prefix string) {
	// An end whose begin was ignored is ignored too.
	if node := m.prefixes.Find(prefix); node != nil && node.Value.begun && !node.Value.ended {
		node.Value.ended = true
		m.loading--
		m.sweep, m.sweepSince = newScan(prefix), node.Value.beganAt
	}
}

func (m *Mirror) forget(t *knownTopic) {
	m.topics.remove(t.name)
	m.bytes -= len(t.name)
}
