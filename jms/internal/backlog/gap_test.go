package backlog

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/jms/internal/schema"
)

// The general model seldom has gaps that span pages, so this test has one long group, and
// takes runs of messages from anywhere in it.
func TestAGroupWithGapsKeepsItsOrderAndNoPageOfAGap(t *testing.T) {
	const group = schema.Group("g")
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine()
		b := &m.backlogs[0]
		pickCount := func() int {
			return rapid.SampledFrom([]int{1, 2, 7, schema.PageSize, 3 * schema.PageSize}).Draw(t, "count")
		}
		inOrder := func() (all []Message) {
			first := b.get(t, b.messages[0])
			all = append(all, *first)
			b.ScanBehind(first, func(next *Message) bool {
				all = append(all, *next)
				return true
			})
			return all
		}
		for range 30 {
			for range pickCount() {
				m.add(b, &modelMessage{group: group})
			}
			all := inOrder()
			if from := rapid.IntRange(1, len(all)).Draw(t, "from"); rapid.Bool().Draw(t, "remove") {
				to := min(from+pickCount(), len(all))
				for _, dropped := range rapid.Permutation(all[from:to]).Draw(t, "order") {
					b.RemoveAny(&dropped)
				}
				b.messages, b.gaps = slices.Delete(b.messages, from, to), b.gaps+to-from
			}
			for range min(pickCount()-1, len(b.messages)-1) {
				b.remove(t, b.messages[0], b.get(t, b.messages[0]))
			}
			if rapid.Bool().Draw(t, "reopen") {
				m.Reopen(t)
			}

			all = inOrder()
			require.Len(t, all, len(b.messages))
			needed := map[uint64]bool{} // a page has a message, or the end of a gap beside one
			for i, got := range all {
				require.Equal(t, b.messages[i].body, string(b.body(&got)))
				require.Equal(t, i > 0, b.IsBehind(&got))
				needed[pageOf(got.GroupIndex)] = true
				if i > 0 {
					needed[pageOf(got.GroupIndex-1)], needed[pageOf(all[i-1].GroupIndex+1)] = true, true
				}
			}
			stored := 0 // the last page is in the group's own key
			m.txn.Scan(group.AppendKey(nil, b.id), group.AppendPageKey(nil, b.id, math.MaxUint64), func(_, _ []byte) bool {
				stored++
				return true
			})
			require.Equal(t, len(needed), stored)
		}
	})
}
