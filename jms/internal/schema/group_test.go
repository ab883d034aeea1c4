package schema

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/store"
)

func FuzzAside(f *testing.F) {
	f.Add((&Aside{Record: Record{Arrived: 1, Size: 9}}).Append(nil))
	f.Add((&Aside{Record: *fullRecord(), Due: 1 << 40}).Append(nil))
	f.Add([]byte("\x00\x01\x00\x00\x01\x01abenvelope")) // a record of format 1
	f.Fuzz(func(t *testing.T, data []byte) {
		var a, again Aside
		if err := a.Decode(data); err != nil {
			require.ErrorIs(t, err, store.ErrDamaged)
			return
		}
		require.NoError(t, again.Decode(a.Append(nil)))
		a.Inline = false
		require.Equal(t, a, again)
	})
}

func TestAnAsideKeepsEveryFieldAndIsDamageIfCutShort(t *testing.T) {
	want := Aside{Record: *fullRecord(), Due: 1 << 40}
	whole := want.Append(nil)
	var got Aside
	require.NoError(t, got.Decode(whole))
	require.Equal(t, want, got)
	for size := range whole {
		require.ErrorIs(t, got.Decode(whole[:size]), store.ErrDamaged, "%d bytes", size)
	}
}

// someGroupList has a last page whose second entry is less than its first.
func someGroupList() *GroupList {
	last := Page{NewGroupEntry(Place(9, 1<<40), true, false), NewGroupEntry(Place(0, 7), false, true)}
	return &GroupList{Head: 3, Tail: PageSize + 2, Unmoved: true, Last: last}
}

func FuzzMembers(f *testing.F) {
	f.Add(someGroupList().Append(nil))
	f.Add((&GroupList{Tail: PageSize, Last: make(Page, PageSize)}).Append(nil))
	f.Add((&GroupList{Head: 1, Tail: 1, Last: Page{0}}).Append(nil))
	f.Add((&GroupList{Tail: math.MaxUint64}).Append(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		var m, again GroupList
		if err := m.Decode(data); err != nil {
			require.ErrorIs(t, err, store.ErrDamaged)
			return
		}
		require.Less(t, m.Head, m.Tail)
		require.Len(t, m.Last, int((m.Tail-1)%PageSize)+1)
		require.NoError(t, again.Decode(m.Append(nil)))
		require.Equal(t, m, again)
	})
}

func TestAGroupListKeepsEveryFieldAndIsDamageIfCutShort(t *testing.T) {
	whole := someGroupList().Append(nil)
	var got GroupList
	require.NoError(t, got.Decode(whole))
	require.Equal(t, someGroupList(), &got)
	for size := range whole {
		require.ErrorIs(t, got.Decode(whole[:size]), store.ErrDamaged, "%d bytes", size)
	}
}

func TestAGroupEntryKeepsItsPositionAndFlags(t *testing.T) {
	for band := range MaxBands {
		p, aside, expires := Place(band, 1<<50+5), band&1 != 0, band&2 != 0
		m := NewGroupEntry(p, aside, expires)
		require.Equal(t, []any{p, aside, expires}, []any{m.Position(), m.Aside(), m.Expires()})
	}
}

// No group's key may be that of another group's page.
func FuzzGroupNames(f *testing.F) {
	longest := strings.Repeat("x", maxGroupName)
	f.Add("a", "ab")
	f.Add("a", "a\x00")
	f.Add(longest, longest+"x")
	f.Add(longest+"x", longest+"y")
	f.Fuzz(func(t *testing.T, name, other string) {
		if name == "" || other == "" {
			require.Empty(t, GroupNamed(""))
			return
		}
		key, otherKey := GroupNamed(name).AppendKey(nil, 1), GroupNamed(other).AppendKey(nil, 1)
		require.Equal(t, name == other, bytes.HasPrefix(otherKey, key))
		require.LessOrEqual(t, len(GroupNamed(other)), 1+maxGroupName)
	})
}
