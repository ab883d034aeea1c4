//go:build !race

package codec_test

// The race detector makes pools forget, so this file is left out under it.

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

// AllocsPerRun rounds down, so a slab for every few messages counts as none.
func TestUnmarshalIntoDoesNotAllocateBeyondSlabs(t *testing.T) {
	_, envelopes := orderMessages()
	for _, m := range append(samples(), codec.Bytes(make([]byte, 1<<20)), codec.Text(strings.Repeat("x", 1024))) {
		envelopes = append(envelopes, must(codec.Marshal(m)))
	}
	envelopes = append(envelopes, withHeader("new", "\x01"))
	var m codec.Message
	for _, inTurn := range [][][]byte{envelopes[:1024], envelopes[1024:]} {
		i := 0
		assert.Zero(t, testing.AllocsPerRun(2000, func() {
			for range 3 {
				i++
				if err := codec.UnmarshalInto(inTurn[i%len(inTurn)], &m); err != nil {
					t.Fatal(err)
				}
			}
		}))
	}
}

func TestAFlatStructIsWrittenAndReadWithoutAllocating(t *testing.T) {
	sent, buf := &orders()[7], []byte(nil)
	var head, m codec.Message
	assert.Zero(t, testing.AllocsPerRun(1000, func() {
		buf = must(codec.AppendObject(buf[:0], &head, sent))
		if codec.UnmarshalInto(buf, &m) != nil || must(codec.DecodeObject[order](&m)) != *sent {
			t.Fatal("the order changed")
		}
	}))
}

func TestKeepingIDsKeepsNoBodies(t *testing.T) {
	heap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	sent, ids := codec.Text(strings.Repeat("x", 400)), make([]string, 50_000)
	var m codec.Message
	before := heap()
	for i := range ids {
		sent.ID = fmt.Sprintf("%016d", i)
		require.NoError(t, codec.UnmarshalInto(must(codec.Marshal(sent)), &m))
		ids[i] = m.ID
	}
	assert.Less(t, heap()-before, int64(64*len(ids)))
	runtime.KeepAlive(ids)
}
