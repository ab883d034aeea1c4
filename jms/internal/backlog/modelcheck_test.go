package backlog

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// Check compares all that can be read from the backlogs with their models.
func (m *machine) Check(t *rapid.T) {
	require.EqualValues(t, len(m.backlogs[0].messages)+len(m.backlogs[1].messages), m.set.Len())
	page := rapid.SampledFrom([]int{1000, 7, 1}).Draw(t, "messages in a page")
	for i := range m.backlogs {
		b := &m.backlogs[i]
		b.checkReady(t)
		b.checkByAge(t, page)
		b.checkAside(t, page)
		if rapid.Bool().Draw(t, "ask which wait") { // which fills the caches
			b.checkWaits(t)
			b.checkBehind(t)
		}
		require.Equal(t, b.wantFirsts, b.gotFirsts)
		b.wantFirsts, b.gotFirsts = nil, nil
		b.checkCounts(t)
		b.checkGroupKeys(t)
	}
}

// checkGroupKeys checks that only groups with messages have keys, and no more than
// they need.
func (b *modelBacklog) checkGroupKeys(t *rapid.T) {
	for _, name := range modelGroups {
		group, want, got := schema.GroupNamed(name), 0, 0
		if group == "" {
			continue
		}
		if first := b.first(group); first != nil {
			// A delayed first cannot be read, so it may be anywhere on its page.
			want = 1 + (b.groupLen(group)+schema.PageSize-2)/schema.PageSize
			if first.due == 0 {
				want = 1 + (int(b.get(t, first).GroupIndex%schema.PageSize)+b.groupLen(group)-1)/schema.PageSize
			}
			want += (b.gaps + schema.PageSize - 1) / schema.PageSize
		}
		b.set.txn.Scan(group.AppendKey(nil, b.id), group.AppendPageKey(nil, b.id, math.MaxUint64), func(_, _ []byte) bool {
			got++
			return true
		})
		require.True(t, got <= want && got >= min(want, 1), "group %.8q has %d keys, and may have %d", name, got, want)
	}
}

func (b *modelBacklog) checkReady(t *rapid.T) {
	var want, got []string
	for _, w := range b.ready() {
		want = append(want, fmt.Sprint(w.body, w.position, w.deliveries, w.held != nil, w.group))
	}
	b.Scan(0, func(g *Message) bool {
		got = append(got, fmt.Sprint(string(b.Envelope(g)), g.Position, b.History(g).Deliveries, b.IsHeld(g.Position), g.Group))
		return true
	})
	require.Equal(t, want, got)
}

func (b *modelBacklog) checkByAge(t *rapid.T, page int) {
	var want, got []schema.Position
	for _, w := range b.ready() {
		want = append(want, w.position)
	}
	slices.SortFunc(want, func(a, b schema.Position) int { return cmp.Compare(a.Seq(), b.Seq()) })
	var cursors Cursors
	for ended := false; !ended && len(got) <= len(want); {
		end := len(got) + page
		ended = b.ScanByAge(&cursors, func(g *Message) bool {
			if len(got) == end {
				return false
			}
			got = append(got, g.Position)
			return true
		})
	}
	require.Equal(t, want, got)
}

func (b *modelBacklog) checkWaits(t *rapid.T) {
	var want, got []bool
	for _, w := range b.ready() {
		want = append(want, w.waiting)
	}
	b.Scan(0, func(g *Message) bool {
		got = append(got, b.Waits(g))
		return true
	})
	require.Equal(t, want, got)
}

func (b *modelBacklog) checkBehind(t *rapid.T) {
	for _, name := range modelGroups {
		first := b.first(schema.GroupNamed(name))
		if first == nil || first.due != 0 {
			continue
		}
		var want, got []string
		for _, w := range b.messages {
			if w.group == first.group && w != first {
				want = append(want, w.body)
			}
		}
		b.ScanBehind(b.get(t, first), func(m *Message) bool {
			got = append(got, string(b.body(m)))
			return true
		})
		require.Equal(t, want, got)
	}
}

func (b *modelBacklog) checkAside(t *rapid.T, page int) {
	var want, got []string
	for _, w := range b.messages {
		if w.aside {
			want = append(want, fmt.Sprint(w.body, w.group, w.due, w.expires))
		}
	}
	var from uint64
	for ended := false; !ended && len(got) <= len(want); {
		ended = b.ScanAside(from, func(g *Message) bool {
			got, from = append(got, fmt.Sprint(string(b.Envelope(g)), g.Group, g.Due, g.Expires)), g.Position.Seq()+1
			return len(got)%page != 0
		})
	}
	require.Equal(t, want, got)
}

func (b *modelBacklog) checkCounts(t *rapid.T) {
	type counts struct{ messages, bytes, delayed, waiting, free uint64 }
	var want counts
	var oldest wire.Millis
	var ready, readyBytes uint64
	for _, w := range b.messages {
		want.messages++
		want.bytes += uint64(len(w.body))
		switch {
		case w.waiting:
			want.waiting++
		case w.due != 0:
			want.delayed++
		case w.held == nil:
			want.free++
		}
		if w.held == nil && (w.due == 0 || w.waiting) {
			ready, readyBytes = ready+1, readyBytes+uint64(len(w.body)) // it is no envelope, and so all body
		}
		if w.due == 0 && !w.aside || w.retried {
			oldest = wire.Earliest(oldest, w.arrived)
		}
	}
	require.Equal(t, want, counts{b.Len(), b.Bytes(), b.Delayed(), b.Waiting(), b.Free()})
	require.Equal(t, oldest, b.Oldest())
	if !b.state.Measured {
		readyBytes = 0
	}
	messages, bodyBytes := b.Ready()
	require.Equal(t, []uint64{ready, readyBytes}, []uint64{messages, bodyBytes})
}
