package payload

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stream returns n messages and their end marker.
func stream(size, n int) [][]byte {
	src := NewSource(size)
	var msgs [][]byte
	for range n {
		msgs = append(msgs, bytes.Clone(src.Next()))
	}
	return append(msgs, src.End())
}

func firstError(msgs [][]byte) error {
	c := NewChecker(64)
	for _, msg := range msgs {
		if _, err := c.Check(msg); err != nil {
			return err
		}
	}
	return nil
}

func TestAWholeStreamPassesAndEndsAtItsMarker(t *testing.T) {
	for _, size := range []int{MinSize, 9, 1024} {
		c := NewChecker(size)
		for i, msg := range stream(size, 5) {
			end, err := c.Check(msg)
			require.NoError(t, err)
			assert.Equal(t, i == 5, end)
		}
		assert.Equal(t, uint64(5), c.Count())
	}
}

func TestAnyLostOrRepeatedMessageIsSeen(t *testing.T) {
	for i := range 5 {
		assert.ErrorContains(t, firstError(slices.Delete(stream(64, 5), i, i+1)), "lost")
		msgs := stream(64, 5)
		assert.ErrorContains(t, firstError(slices.Insert(msgs, i, msgs[i])), "repeated")
	}
}

func TestAnyFlippedBitIsSeen(t *testing.T) {
	for bit := range 64 * 8 {
		msgs := stream(64, 3)
		msgs[1][bit/8] ^= 1 << (bit % 8)
		assert.Error(t, firstError(msgs), "bit %d", bit)
	}
}

func TestAMessageOfAnotherLengthIsCorrupt(t *testing.T) {
	msg := NewSource(64).Next()
	for _, bad := range [][]byte{nil, msg[:63], append(msg, 0)} {
		assert.ErrorContains(t, firstError([][]byte{bad}), "corrupt")
	}
}

func TestMakingAndCheckingAllocateNothing(t *testing.T) {
	src, c := NewSource(64), NewChecker(64)
	assert.Zero(t, testing.AllocsPerRun(100, func() { _, _ = c.Check(src.Next()) }))
	assert.Equal(t, src.Count(), c.Count())
}

// BenchmarkMakeAndCheck is what the harness adds to each message.
func BenchmarkMakeAndCheck(b *testing.B) {
	src, c := NewSource(64), NewChecker(64)
	for b.Loop() {
		if _, err := c.Check(src.Next()); err != nil {
			b.Fatal(err)
		}
	}
}
