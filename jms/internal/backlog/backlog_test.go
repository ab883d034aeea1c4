package backlog

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A modelMessage is what a backlog should have of one message.
type modelMessage struct {
	body                  string
	position              schema.Position
	arrived, expires, due wire.Millis
	retried               bool
	deliveries            int
	held                  *Message
}

// A modelBacklog is a real backlog, and a list of what it should have.
type modelBacklog struct {
	*Backlog
	messages []*modelMessage
}

func (b *modelBacklog) ready() []*modelMessage {
	ready := slices.DeleteFunc(slices.Clone(b.messages), func(m *modelMessage) bool { return m.due != 0 })
	slices.SortFunc(ready, func(a, b *modelMessage) int { return cmp.Compare(a.position, b.position) })
	return ready
}

func (b *modelBacklog) drop(m *modelMessage) {
	b.messages = slices.DeleteFunc(b.messages, func(other *modelMessage) bool { return other == m })
}

// A machine does each step to some backlogs of one store, and to their models.
type machine struct {
	store    store.Store
	txn      *store.Txn
	set      *Set
	backlogs [2]modelBacklog
	now      wire.Millis
	made     int
}

func newMachine() *machine {
	s := store.Memory()
	m := &machine{store: s, txn: store.NewTxn(s), now: 1000}
	m.set = NewSet(m.txn)
	for i := range m.backlogs {
		m.create(i)
	}
	return m
}

func (m *machine) create(i int) {
	m.backlogs[i] = modelBacklog{Backlog: m.set.Create(schema.Definition{Queue: wire.Queue{Name: fmt.Sprint(i)}})}
}

func (m *machine) pickBacklog(t *rapid.T) *modelBacklog {
	return &m.backlogs[rapid.IntRange(0, len(m.backlogs)-1).Draw(t, "backlog")]
}

// pickReady returns a ready message, as the model and as the backlog have it.
func (m *machine) pickReady(t *rapid.T) (*modelBacklog, *modelMessage, *Message) {
	b := m.pickBacklog(t)
	if len(b.ready()) == 0 {
		t.Skip("no message is ready")
	}
	want := rapid.SampledFrom(b.ready()).Draw(t, "message")
	if want.held != nil {
		return b, want, want.held
	}
	got, found := b.Get(want.position)
	require.True(t, found)
	return b, want, &got
}

// maybeLater returns zero, or a time to come.
func (m *machine) maybeLater(t *rapid.T) wire.Millis {
	if wait := rapid.IntRange(-5, 5).Draw(t, "wait"); wait > 0 {
		return m.now + wire.Millis(wait)
	}
	return 0
}

func (m *machine) Add(t *rapid.T) {
	m.made++
	b, want := m.pickBacklog(t), &modelMessage{body: fmt.Sprint("body ", m.made), arrived: m.now, expires: m.maybeLater(t), due: m.maybeLater(t)}
	want.position = b.Add(rapid.IntRange(0, 2).Draw(t, "band"), schema.Record{Arrived: m.now, Expires: want.expires}, []byte(want.body), want.due)
	b.messages = append(b.messages, want)
}

// AddAsFormat1 stores a record that holds its own body.
func (m *machine) AddAsFormat1(t *rapid.T) {
	m.made++
	b, want := m.pickBacklog(t), &modelMessage{body: fmt.Sprint("old body ", m.made), arrived: m.now}
	old := Message{Record: schema.Record{Size: len(want.body)}, Position: schema.Place(1, b.state.Next)}
	b.state.Next++
	b.count(&old)
	m.txn.Set(m.set.recordKey(b.id, &old), append(schema.AppendNumbers(nil, uint64(m.now), 0, 0, 0, 0), want.body...))
	want.position, b.messages = old.Position, append(b.messages, want)
}

func (m *machine) Remove(t *rapid.T) {
	b, want, got := m.pickReady(t)
	b.Remove(got)
	b.drop(want)
}

func (m *machine) Retry(t *rapid.T) {
	b, want, got := m.pickReady(t)
	want.deliveries++
	want.retried, want.held, want.due = true, nil, m.maybeLater(t)
	r := got.Record
	r.Deliveries = want.deliveries
	want.position = b.Move(got, b.Backlog, r, want.due)
}

func (m *machine) Transfer(t *rapid.T) {
	from, want, got := m.pickReady(t)
	to := m.pickBacklog(t)
	from.drop(want)
	position := from.Move(got, to.Backlog, schema.Record{Arrived: m.now, Body: got.Body, Size: got.Size}, 0)
	to.messages = append(to.messages, &modelMessage{body: want.body, position: position, arrived: m.now})
}

func (m *machine) HoldOrRelease(t *rapid.T) {
	b, want, got := m.pickReady(t)
	if want.held != nil {
		b.Release(got)
		want.held = nil
		return
	}
	b.Hold(got)
	want.held = got
	want.deliveries++
	b.SetAttempts(got.Position, schema.Attempts{Deliveries: want.deliveries})
}

func (m *machine) Wait(t *rapid.T) {
	m.now += wire.Millis(rapid.IntRange(1, 3).Draw(t, "time"))
	for i := range m.backlogs {
		b := &m.backlogs[i]
		for b.Due() != 0 && b.Due() <= m.now {
			for _, got := range b.ComeDue(m.now, Budget{Messages: 2, Bytes: 100}) {
				want := b.messages[slices.IndexFunc(b.messages, func(want *modelMessage) bool { return want.position == got.Position })]
				require.Nil(t, want.held)
				require.LessOrEqual(t, cmp.Or(want.due, want.expires), m.now)
				if want.due == 0 {
					b.Remove(&got)
					b.drop(want)
					continue
				}
				r := got.Record
				if !want.retried { // as a home has it: the wait begins when the delay ends
					want.arrived, r.Arrived = m.now, m.now
				}
				want.due, want.position = 0, b.Move(&got, b.Backlog, r, 0)
			}
		}
		for _, want := range b.messages {
			at := cmp.Or(want.due, want.expires)
			require.True(t, at == 0 || at > m.now || want.held != nil, "%s is overdue", want.body)
		}
	}
}

func (m *machine) Purge(t *rapid.T) {
	b := m.pickBacklog(t)
	before := len(b.messages)
	b.messages = slices.DeleteFunc(b.messages, func(want *modelMessage) bool { return want.held == nil })
	require.EqualValues(t, before-len(b.messages), b.Purge())
}

func (m *machine) Delete(t *rapid.T) {
	i := rapid.IntRange(0, len(m.backlogs)-1).Draw(t, "backlog")
	m.backlogs[i].Delete()
	m.create(i)
}

func (m *machine) EmptyTrash(*rapid.T) { m.set.EmptyTrash() }

func (m *machine) Commit(t *rapid.T) {
	m.set.Save()
	require.NoError(t, m.txn.Commit())
}

func (m *machine) Reopen(t *rapid.T) {
	m.Commit(t)
	m.set = NewSet(m.txn)
	all := m.set.Load()
	require.Len(t, all, len(m.backlogs))
	for _, stored := range all {
		b := &m.backlogs[stored.Name[0]-'0']
		b.Backlog = stored.Backlog
		for _, want := range b.messages {
			want.held = nil
		}
	}
}

func (m *machine) Check(t *rapid.T) {
	require.EqualValues(t, len(m.backlogs[0].messages)+len(m.backlogs[1].messages), m.set.Len())
	for i := range m.backlogs {
		b := &m.backlogs[i]
		var want, got []string
		for _, w := range b.ready() {
			want = append(want, fmt.Sprint(w.body, w.position, w.deliveries, w.held != nil))
		}
		b.Scan(0, func(g *Message) bool {
			got = append(got, fmt.Sprint(string(b.Envelope(g)), g.Position, b.History(g).Deliveries, b.IsHeld(g.Position)))
			return true
		})
		require.Equal(t, want, got)

		var size int
		var oldest wire.Millis
		for _, w := range b.messages {
			size += len(w.body)
			if w.due == 0 || w.retried {
				oldest = Earliest(oldest, w.arrived)
			}
		}
		require.Equal(t, [3]int{len(b.messages), size, len(b.messages) - len(want)}, [3]int{int(b.Len()), int(b.Bytes()), int(b.Delayed())})
		require.Equal(t, oldest, b.Oldest())
	}
}

func TestBacklogsAgreeWithTheirModelAndLeaveNothingBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine()
		actions := rapid.StateMachineActions(m)
		actions["Add again"], actions["Add once more"] = m.Add, m.Add
		t.Repeat(actions)
		for i := range m.backlogs {
			m.backlogs[i].Delete()
		}
		for m.set.HasTrash() {
			m.set.EmptyTrash()
		}
		m.Commit(t)
		require.Equal(t, []string{string(schema.CounterKey.Key())}, m.keys())
	})
}

func (m *machine) keys() (keys []string) {
	m.txn.Scan([]byte{0}, []byte{0xff}, func(key, _ []byte) bool {
		keys = append(keys, string(key))
		return true
	})
	return keys
}

func TestMovingWritesNoBody(t *testing.T) {
	m := newMachine()
	from, to, body := m.backlogs[0], m.backlogs[1], bytes.Repeat([]byte("x"), 1<<20)
	position := from.Add(0, schema.Record{Arrived: 1}, body, 0)
	require.NoError(t, m.txn.Commit())

	message, _ := from.Get(position)
	position = from.Move(&message, to.Backlog, message.Record, 0)
	from.Delete()
	m.set.EmptyTrash()
	assert.Less(t, m.txn.Size(), 200)
	message, _ = to.Get(position)
	assert.Equal(t, body, to.Envelope(&message))
}

func TestPurgeTakesTheSameWorkForAnyBacklogAndGoesOnAfterARestart(t *testing.T) {
	m := newMachine()
	b := m.backlogs[0]
	for range 3 * sweepStep {
		b.Add(0, schema.Record{Arrived: 1}, []byte("x"), 0)
	}
	require.NoError(t, m.txn.Commit())
	b.Purge()
	assert.Less(t, m.txn.Size(), 200)
	m.set.EmptyTrash()
	m.set.Save()
	require.NoError(t, m.txn.Commit())

	set := NewSet(m.txn)
	set.Load()
	steps := 0
	for ; set.HasTrash(); steps++ {
		set.EmptyTrash()
	}
	assert.InDelta(t, 3, steps, 1)
	assert.Less(t, len(m.keys()), 10)
}

func TestAmendmentChangesOnlyTheHeadersOfADeadLetter(t *testing.T) {
	m, sent := newMachine(), codec.Text("a")
	sent.ID, sent.DeadOrigin, sent.Expiration = "ID:1", "forged", wire.Millis(5000).Time()
	envelope, err := codec.Marshal(sent)
	require.NoError(t, err)
	b := m.backlogs[0]
	message, _ := b.Get(b.Add(0, schema.Record{Arrived: 1, Amendment: &schema.Amendment{DeadReason: "why", DeadOrigin: "queue:q"}}, envelope, 0))

	want := codec.Text("a")
	want.ID, want.DeadReason, want.DeadOrigin = "ID:1", "why", "queue:q"
	envelope, err = codec.Marshal(want)
	require.NoError(t, err)
	assert.Equal(t, envelope, b.Envelope(&message))
}

func TestMessageThatHasLostItsBodyIsDamage(t *testing.T) {
	m := newMachine()
	b := m.backlogs[0]
	message, _ := b.Get(b.Add(0, schema.Record{Arrived: 1}, []byte("x"), 0))
	m.set.deleteBody(&message.Record)
	b.Envelope(&message)
	assert.ErrorIs(t, m.txn.Commit(), store.ErrDamaged)
}
