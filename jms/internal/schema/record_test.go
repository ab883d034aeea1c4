package schema

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/store"
)

func FuzzRecord(f *testing.F) {
	f.Add((&Record{Arrived: 1, Size: 9}).Append(nil))
	f.Add((&Record{Arrived: 1, Redelivered: true, Origin: "q", Amendment: &Amendment{DeadReason: "why"}}).Append(nil))
	f.Add([]byte("\x01\x00\x00\x01\x01abenvelope"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var r, again Record
		if err := r.Decode(data); err != nil {
			require.ErrorIs(t, err, store.ErrDamaged)
			return
		}
		if r.Inline {
			require.Less(t, r.Size, len(data))
			return
		}
		require.NoError(t, again.Decode(r.Append(nil)))
		require.Equal(t, r, again)
	})
}

func FuzzStateAndAttempts(f *testing.F) {
	f.Add((&State{Next: 300, Messages: 2}).Append(nil))
	f.Add([]byte{3})
	f.Fuzz(func(t *testing.T, data []byte) {
		var s, sameState State
		if s.Decode(data) == nil {
			require.NoError(t, sameState.Decode(s.Append(nil)))
			require.Equal(t, s, sameState)
		}
		var a, sameAttempts Attempts
		if a.Decode(data) == nil {
			require.NoError(t, sameAttempts.Decode(a.Append(nil)))
			require.Equal(t, a, sameAttempts)
		}
	})
}

func TestARecordThatIsCutShortIsDamage(t *testing.T) {
	whole := (&Record{Arrived: 1 << 40, Size: 1000, Origin: "q", Amendment: &Amendment{DeadOrigin: "queue:q"}}).Append(nil)
	for size := range whole {
		require.ErrorIs(t, new(Record).Decode(whole[:size]), store.ErrDamaged, "%d bytes", size)
	}
}
