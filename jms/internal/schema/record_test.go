package schema

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms/internal/store"
)

// fullRecord has every field that is stored.
func fullRecord() *Record {
	route := Route{Destination: "exchange:e", Key: "k", OneKey: true, Deaths: "[]"}
	return &Record{
		Arrived: 1 << 40, Expires: 1 << 41, Deliveries: 3, Redelivered: true, Body: BodyID{Queue: 4, Seq: 500}, Size: 1000,
		DeadLetterReason: "full", Origin: "q", Amendment: &Amendment{DeadReason: "why", DeadOrigin: "queue:q", Route: route},
		Cause: Exhausted, HeadSize: 200,
		Group: GroupNamed("ada"), GroupIndex: 600, Behind: true, OutOfPlace: true,
	}
}

func FuzzRecord(f *testing.F) {
	f.Add((&Record{Arrived: 1, Size: 9}).Append(nil))
	f.Add((&Record{Arrived: 1, Redelivered: true, Origin: "q", Amendment: &Amendment{DeadReason: "why"}}).Append(nil))
	f.Add(fullRecord().Append(nil))
	f.Add([]byte("\x01\x00\x00\x01\x01abenvelope"))
	f.Add(AppendNumbers(nil, recordMarker, flagGrouped, 1, 0, 0, 1, 1, 9, 0, 7)) // in a group with no name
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
	f.Add((&State{Messages: 2, Waiting: 1}).Append(nil))
	f.Add((&State{Messages: 2, Waiting: 1, Grouped: true}).Append(nil))
	f.Add((&State{Measured: true, BodyBytes: 9, MoreBands: []Band{{}, {1, 3, 2}}}).Append(nil))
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
	whole := fullRecord().Append(nil)
	for size := range whole {
		require.ErrorIs(t, new(Record).Decode(whole[:size]), store.ErrDamaged, "%d bytes", size)
	}
}

func TestARecordKeepsEveryField(t *testing.T) {
	var r Record
	require.NoError(t, r.Decode(fullRecord().Append(nil)))
	require.Equal(t, fullRecord(), &r)
}

func TestAStateKeepsItsOptionalParts(t *testing.T) {
	for _, want := range []State{
		{Next: 9}, {Waiting: 300}, {Grouped: true}, {Waiting: 300, Grouped: true},
		{Measured: true}, {Measured: true, BodyBytes: 300}, {MoreBands: []Band{{}, {1, 3, 2}}},
	} {
		got := State{Waiting: 1, Grouped: !want.Grouped}
		require.NoError(t, got.Decode(want.Append(nil)))
		require.Equal(t, want, got)
	}
}
