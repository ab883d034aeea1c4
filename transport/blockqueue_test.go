package transport

import (
	"bytes"
	"flag"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestBlockQueueKeepsOrderAndHoldsOnlyWhatIsUnread(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		require.NoError(t, seed.Set("1"))
	}
	sizes := rapid.OneOf(rapid.IntRange(0, queueLimit+1), rapid.SampledFrom([]int{blockSize - 1, blockSize, queueLimit}))
	buf := make([]byte, queueLimit+1)
	rapid.Check(t, func(t *rapid.T) {
		var q blockQueue
		var written, read int
		for range 40 {
			size := sizes.Draw(t, "size")
			if rapid.Bool().Draw(t, "write") {
				n := q.write(noise()[written : written+size])
				written += n
				require.True(t, n == size || written-read > queueLimit-blockSize, "a short write means a full queue")
				require.LessOrEqual(t, written-read, queueLimit)
			} else {
				n := q.read(buf[:size])
				require.Equal(t, min(size, written-read), n)
				require.True(t, bytes.Equal(noise()[read:read+n], buf[:n]))
				read += n
			}
			if read == written {
				require.Zero(t, q)
			}
		}
	})
}
