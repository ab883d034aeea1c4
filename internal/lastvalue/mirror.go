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

// A Mirror knows which topics a subscriber's application has been told of, and in which
// version. It holds no values.
type Mirror struct {
	limits Limits
	topics table[knownTopic]
	bytes  int // of their names

	prefixes trie.Trie[*subscription]
	loading  int  // subscriptions whose snapshot has yet to end
	synced   bool // the application has been told so, and of no gap since

	// now ticks as a snapshot or an epoch begins, so that it tells which topics have
	// been seen since then.
	now        uint64
	epoch      string
	epochBegan uint64

	restarted  bool  // the application has yet to be told so
	sweep      *scan // of a snapshot that has ended, for the topics that it lacked
	sweepSince uint64
}

type knownTopic struct {
	name           string
	birth, version uint64
	seen           uint64 // Mirror.now, when it last came
}

type subscription struct {
	// after is how many requests had been sent on this connection when it was made. A
	// snapshot that began with no more than those read is an earlier subscription's.
	after        uint64
	begun, ended bool   // its snapshot has, on this connection
	began        uint64 // Mirror.now, when it last did; zero if it never has
	// The publisher's latest birth as the first snapshot of this epoch began, and as the
	// last one did. Of a topic that is born later, every update is due.
	firstBirth, lastBirth uint64
}

// NewMirror returns the mirror of a subscriber that has no prefix yet. It allows twice the
// limits, since it has the old topics beside the new until a snapshot ends.
func NewMirror(limits Limits) Mirror {
	return Mirror{limits: limits, topics: newTable[knownTopic]()}
}

// Has reports whether prefix is subscribed to.
func (m *Mirror) Has(prefix string) bool { return m.prefixes.Find(prefix) != nil }

// Subscribe adds a prefix that it does not have, when so many subscriptions and
// cancellations have been sent on the connection.
func (m *Mirror) Subscribe(prefix string, sent uint64) {
	m.prefixes.Insert(prefix).Value = &subscription{after: sent}
	m.loading++
	m.synced = false
}

// Unsubscribe removes a prefix that it has, and forgets the topics that no other covers.
func (m *Mirror) Unsubscribe(prefix string) {
	if !m.prefixes.Find(prefix).Value.ended {
		m.loading--
	}
	m.prefixes.Remove(prefix)
	var unwanted []*knownTopic
	for t := range m.topics.rest(newScan(prefix)) {
		if !m.prefixes.Matches([]byte(t.name)) {
			unwanted = append(unwanted, t)
		}
	}
	for _, t := range unwanted {
		m.forget(t)
	}
}

// Connect starts a connection to a publisher. Whatever came on the last one must have
// been applied.
func (m *Mirror) Connect(epoch string) {
	m.restarted = m.epochBegan > 0 && epoch != m.epoch
	if m.epochBegan == 0 || m.restarted {
		m.now++
		m.epoch, m.epochBegan = epoch, m.now
	}
	m.loading, m.synced = 0, false
	m.prefixes.Walk(func(_ string, s *subscription) {
		m.loading++
		s.after, s.begun, s.ended = 0, false, false
		if m.restarted {
			s.firstBirth = 0
		}
	})
}

// Pending reports whether Next must be called before another message may be applied.
func (m *Mirror) Pending() bool { return m.restarted || m.sweep != nil }

// Next sets u to what is pending, if that comes to anything.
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

// Apply takes in a publisher's message. If there is anything to tell of it, Apply sets u,
// which must be zero. The envelope of a Set is the last frame. After an error the
// connection's other messages must not be applied.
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
		return // an owed deletion, which a snapshot has overtaken
	case s.version <= t.version:
		t.seen = m.now
		return
	default:
		u.Missed = s.version - t.version - 1
	}
	t.birth, t.version, t.seen = s.birth, s.version, m.now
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
	case s.kind == kindDeletion: // a snapshot has lacked it, and so has said the same
	case m.topics.len()/2 >= m.limits.Topics || (m.bytes+len(topic))/2 > m.limits.Bytes:
		return fmt.Errorf("%w: the publisher has more topics than twice this subscriber's MaxTopics or MaxBytes allow", socket.ErrLimit)
	default:
		t := &knownTopic{name: string(topic), birth: s.birth, version: s.version, seen: m.now}
		m.topics.add(t.name, t)
		m.bytes += len(t.name)
		u.Kind, u.Topic = Set, t.name
		if s.birth > firstBirth {
			u.Missed = s.version - 1
		}
	}
	return nil
}

// births looks at the subscriptions that cover topic and whose snapshots have begun. It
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
	if node == nil || requests <= node.Value.after {
		return
	}
	s := node.Value
	if s.ended {
		m.loading++
	}
	if s.began == 0 {
		s.firstBirth = births
	}
	m.now++
	m.synced = false
	s.begun, s.ended, s.began, s.lastBirth = true, false, m.now, births
}

func (m *Mirror) end(prefix string) {
	// An end whose begin was ignored is ignored too.
	if node := m.prefixes.Find(prefix); node != nil && node.Value.begun && !node.Value.ended {
		node.Value.ended = true
		m.loading--
		m.sweep, m.sweepSince = newScan(prefix), node.Value.began
	}
}

func (m *Mirror) forget(t *knownTopic) {
	m.topics.remove(t.name)
	m.bytes -= len(t.name)
}
