package backlog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/internal/testenv"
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

	band  int
	group schema.Group
	// waiting is set behind the first of its group, and aside if it then has no place
	// in its band.
	waiting, aside bool
}

// A modelBacklog is a real backlog, and a list of what it should have.
type modelBacklog struct {
	*Backlog
	messages []*modelMessage // in order of arrival
	// These are what OnFirst should have been told, and has been.
	wantFirsts, gotFirsts []schema.Position
	measuring             bool
	// gaps counts the waiting messages that were ever removed.
	gaps int
}

func (b *modelBacklog) ready() []*modelMessage {
	ready := slices.DeleteFunc(slices.Clone(b.messages), func(m *modelMessage) bool { return m.due != 0 || m.aside })
	slices.SortFunc(ready, func(a, b *modelMessage) int { return cmp.Compare(a.position, b.position) })
	return ready
}

// first returns the first message of a group, or nil.
func (b *modelBacklog) first(group schema.Group) *modelMessage {
	if i := slices.IndexFunc(b.messages, func(m *modelMessage) bool { return m.group == group }); i >= 0 && group != "" {
		return b.messages[i]
	}
	return nil
}

func (b *modelBacklog) groupLen(group schema.Group) (n int) {
	for _, m := range b.messages {
		if group != "" && m.group == group {
			n++
		}
	}
	return n
}

func (b *modelBacklog) add(m *modelMessage) {
	ahead := b.groupLen(m.group)
	m.waiting = ahead > 0
	m.aside = m.waiting && m.due != 0 || ahead > max(minLargeGroup, len(b.messages)/largeShare)
	b.messages = append(b.messages, m)
}

// notePlace follows the real backlog's choice for a message that has joined a group. Gaps
// count towards a group's size, and the model does not know where they are.
func (b *modelBacklog) notePlace(m *modelMessage) {
	if b.gaps > 0 && m.waiting && !m.aside {
		_, inBand := b.Get(m.position)
		m.aside = !inBand
	}
}

// forget removes m from the model, and makes the next of its group the first. Call it before the real
// backlog is changed.
func (b *modelBacklog) forget(m *modelMessage) {
	b.messages = slices.DeleteFunc(b.messages, func(other *modelMessage) bool { return other == m })
	next := b.first(m.group)
	switch {
	case next == nil:
		return
	case next.aside:
		next.position = schema.Place(next.band, b.Next())
	default:
		b.wantFirsts = append(b.wantFirsts, next.position)
	}
	next.waiting, next.aside = false, false
}

// attach gives b its real backlog.
func (b *modelBacklog) attach(to *Backlog) {
	b.Backlog = to
	to.SetMeasuring(b.measuring)
	to.OnFirst = func(p schema.Position) { b.gotFirsts = append(b.gotFirsts, p) }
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
	m.backlogs[i] = modelBacklog{}
	m.backlogs[i].attach(m.set.Create(schema.Definition{Queue: wire.Queue{Name: fmt.Sprint(i)}}))
}

func (m *machine) pickBacklog(t *rapid.T) *modelBacklog {
	return &m.backlogs[rapid.IntRange(0, len(m.backlogs)-1).Draw(t, "backlog")]
}

// pickReady returns a ready message that does not wait, as the model and as the backlog have it.
func (m *machine) pickReady(t *rapid.T) (*modelBacklog, *modelMessage, *Message) {
	b := m.pickBacklog(t)
	ready := slices.DeleteFunc(b.ready(), func(m *modelMessage) bool { return m.waiting })
	if len(ready) == 0 {
		t.Skip("no message is ready")
	}
	want := rapid.SampledFrom(ready).Draw(t, "message")
	return b, want, b.get(t, want)
}

func (b *modelBacklog) get(t *rapid.T, want *modelMessage) *Message {
	if want.held != nil {
		return want.held
	}
	got, found := b.Get(want.position)
	require.True(t, found, "%s is not ready", want.body)
	return &got
}

// maybeLater returns zero, or a time to come.
func (m *machine) maybeLater(t *rapid.T) wire.Millis {
	if wait := rapid.IntRange(-5, 5).Draw(t, "wait"); wait > 0 {
		return m.now + wire.Millis(wait)
	}
	return 0
}

// modelGroups has no group, names of which one starts with another, and long names
// that differ only at the end.
var modelGroups = []string{"a", "", "ab", strings.Repeat("x", 300) + "1", strings.Repeat("x", 300) + "2"}

func pickGroup(t *rapid.T) schema.Group {
	return schema.GroupNamed(rapid.SampledFrom(modelGroups).Draw(t, "group"))
}

func pickBand(t *rapid.T) int {
	return rapid.SampledFrom([]int{0, 1, 2, 0, 1, 2, schema.Bands, 15, 16, schema.MaxBands - 1}).Draw(t, "band")
}

func (m *machine) add(b *modelBacklog, want *modelMessage) {
	m.made++
	// As a home has it, the wait begins when the delay ends.
	want.body, want.arrived = fmt.Sprint("body ", m.made), cmp.Or(want.due, m.now)
	want.position = b.Add(want.band, schema.Record{Arrived: want.arrived, Expires: want.expires, Group: want.group}, []byte(want.body), want.due)
	b.add(want)
	b.notePlace(want)
}

func (m *machine) Add(t *rapid.T) {
	m.add(m.pickBacklog(t), &modelMessage{band: pickBand(t), group: pickGroup(t), expires: m.maybeLater(t), due: m.maybeLater(t)})
}

// AddMany gives a group enough, at times, to fill a page or to be large.
func (m *machine) AddMany(t *rapid.T) {
	b, group := m.pickBacklog(t), pickGroup(t)
	for i := range rapid.SampledFrom([]int{schema.PageSize + 8, 3, schema.PageSize, minLargeGroup + 3}).Draw(t, "count") {
		m.add(b, &modelMessage{band: i % 3, group: group})
	}
}

// AddAsFormat1 stores a record that holds its own body.
func (m *machine) AddAsFormat1(t *rapid.T) {
	m.made++
	b, want := m.pickBacklog(t), &modelMessage{body: fmt.Sprint("old body ", m.made), arrived: m.now, band: 1}
	old := Message{Record: schema.Record{Size: len(want.body)}, Position: schema.Place(1, b.state.Next)}
	b.state.Next++
	old.Inline = true
	m.txn.Set(m.set.recordKey(b.id, &old), append(schema.AppendNumbers(nil, uint64(m.now), 0, 0, 0, 0), want.body...))
	b.count(&old)
	want.position, b.messages = old.Position, append(b.messages, want)
}

func (m *machine) Remove(t *rapid.T) {
	b, want, got := m.pickReady(t)
	b.remove(t, want, got)
}

func (b *modelBacklog) remove(t *rapid.T, want *modelMessage, got *Message) {
	b.forget(want)
	b.Remove(got)
	_, found := b.Get(want.position)
	require.False(t, found, "%s is still there", want.body)
}

// RemoveMany works through a group, as far as its messages are ready.
func (m *machine) RemoveMany(t *rapid.T) {
	b, want, _ := m.pickReady(t)
	read := rapid.Bool().Draw(t, "read the bodies")
	for left := rapid.SampledFrom([]int{schema.PageSize + 1, 2, 4, schema.PageSize - 1, 200}).Draw(t, "count"); left > 0 && want != nil && want.due == 0; left-- {
		got := b.get(t, want)
		if read {
			require.Equal(t, want.body, string(b.Envelope(got)))
		}
		b.remove(t, want, got)
		want = b.first(want.group)
	}
	if rapid.Bool().Draw(t, "forget") {
		m.set.groups = groupCache{}
	}
}

// RemoveWaiting removes some neighbours in a group, from either end, or every other one of them.
func (m *machine) RemoveWaiting(t *rapid.T) {
	b, group := m.pickBacklog(t), pickGroup(t)
	waiting := slices.DeleteFunc(slices.Clone(b.messages), func(m *modelMessage) bool { return !m.waiting || m.group != group })
	if len(waiting) == 0 {
		t.Skip("no message waits")
	}
	if rapid.Bool().Draw(t, "backwards") {
		slices.Reverse(waiting)
	}
	waiting = waiting[rapid.IntRange(0, len(waiting)-1).Draw(t, "from"):]
	count, step := rapid.SampledFrom([]int{1, 2 * schema.PageSize, 3, schema.PageSize}).Draw(t, "count"), rapid.IntRange(1, 2).Draw(t, "step")
	for i := 0; i < min(count, len(waiting)); i += step {
		want := waiting[i]
		var got *Message
		if want.aside {
			b.ScanAside(want.position.Seq(), func(m *Message) bool {
				got = m
				return false
			})
		} else {
			got = b.get(t, want)
		}
		require.True(t, b.IsBehind(got))
		b.RemoveAny(got)
		b.messages = slices.DeleteFunc(b.messages, func(other *modelMessage) bool { return other == want })
		b.gaps++
	}
}

func (m *machine) Retry(t *rapid.T) {
	b, want, got := m.pickReady(t)
	want.deliveries++
	want.retried, want.held, want.due = true, nil, m.maybeLater(t)
	r := got.Record
	r.Deliveries = want.deliveries
	want.position = b.Move(got, b.Backlog, r, want.due)
}

// Transfer moves a message to either backlog, and to any group or none.
func (m *machine) Transfer(t *rapid.T) {
	from, want, got := m.pickReady(t)
	to, moved := m.pickBacklog(t), &modelMessage{body: want.body, arrived: m.now, band: pickBand(t), group: pickGroup(t)}
	if to == from && moved.group == want.group { // it stays the first
		*want, moved = *moved, want
	} else {
		from.forget(want)
		to.add(moved)
	}
	moved.position = from.MoveToBand(got, to.Backlog, moved.band, schema.Record{Arrived: m.now, Body: got.Body, Size: got.Size, Group: moved.group, GroupIndex: got.GroupIndex}, 0)
	to.notePlace(moved)
}

// ForgetGroups has the cache replace its older half, at its next new entry or at once.
func (m *machine) ForgetGroups(t *rapid.T) {
	for i := range rapid.IntRange(1, 3).Draw(t, "times") {
		if i > 0 {
			m.set.groups.add(0, "unused")
		}
		m.set.groups.bytes = groupCacheBytes + 1
	}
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
				want := b.messages[slices.IndexFunc(b.messages, func(want *modelMessage) bool { return !want.waiting && want.position == got.Position })]
				require.Nil(t, want.held)
				require.LessOrEqual(t, cmp.Or(want.due, want.expires), m.now)
				if want.due == 0 {
					b.forget(want)
					b.Remove(&got)
					continue
				}
				r := got.Record
				if !want.retried && !r.OutOfPlace { // a home's clock would have stopped at its time
					want.arrived, r.Arrived = m.now, m.now
				}
				want.due, want.position = 0, b.Move(&got, b.Backlog, r, 0)
			}
		}
		for _, want := range b.messages {
			at := cmp.Or(want.due, want.expires)
			require.True(t, at == 0 || at > m.now || want.held != nil || want.waiting, "%s is overdue", want.body)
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

// Measure takes a step in adding up bodies or, seldom, gives that up.
func (m *machine) Measure(t *rapid.T) {
	b := m.pickBacklog(t)
	messages := rapid.SampledFrom([]int{1000, 40, 3, 1, 0}).Draw(t, "budget")
	b.measuring = messages > 0
	b.SetMeasuring(b.measuring)
	b.Measure(Budget{Messages: messages, Bytes: 1 << 20})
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
		b.attach(stored.Backlog)
		for _, want := range b.messages {
			want.held = nil
		}
	}
}

func TestMain(m *testing.M) {
	testenv.QuickProperties(20)
	m.Run()
}

func TestBacklogsAgreeWithTheirModelAndLeaveNothingBehind(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine()
		actions := rapid.StateMachineActions(m)
		actions["Add again"], actions["Add once more"] = m.Add, m.Add
		actions["Remove again"], actions["Hold again"] = m.RemoveMany, m.HoldOrRelease
		actions["Add many again"], actions["Retry again"] = m.AddMany, m.Retry
		actions["Measure again"], actions["RemoveWaiting again"] = m.Measure, m.RemoveWaiting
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
