package lastvalue

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestAWindowIsNeverExceededAndNeverStuck(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		size := rapid.IntRange(1, 20).Draw(t, "size")
		w := NewWindow(size)
		var sent, taken, reported uint64
		send := func(allowed bool, count func()) {
			if allowed {
				count()
				sent++
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"live":   func(*rapid.T) { send(!w.Full(), w.SendLive) },
			"cursor": func(*rapid.T) { send(w.HasQuota(), w.SendQuota) },
			"take": func(*rapid.T) {
				taken = min(taken+1, sent)
				if ReceiptDue(size, taken-reported) {
					reported = taken
					w.Receive(taken)
				}
			},
			"": func(t *rapid.T) {
				require.LessOrEqual(t, sent-taken, uint64(size))
				require.True(t, w.HasQuota() || ReceiptDue(size, sent-reported), "no receipt will ever come")
			},
		})
	})
}

func FuzzParseReceipt(f *testing.F) {
	f.Add(Receipt(1 << 63))
	f.Add([]byte("\x01a prefix"))
	f.Fuzz(func(t *testing.T, frame []byte) {
		if count, ok := ParseReceipt(frame); ok {
			require.Equal(t, frame, Receipt(count))
			w := NewWindow(1)
			w.Receive(count)
			require.False(t, w.Full(), "a receipt for what was never sent is ignored")
		}
	})
}
