package store

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
)

func TestDiskThatFailsAtAnyPointLosesNothingSynced(t *testing.T) {
	for _, c := range []struct {
		errno syscall.Errno
		fails func(op errorfs.Op, past int64) bool
	}{
		{syscall.ENOSPC, func(op errorfs.Op, past int64) bool { return past >= 0 && writes(op) }},
		{syscall.EIO, func(_ errorfs.Op, past int64) bool { return past >= 0 }},
		{syscall.EIO, func(_ errorfs.Op, past int64) bool { return past == 0 }},
	} {
		failures := 0
		for at := int64(1); at < 500; at += 41 {
			var (
				ops    atomic.Int64
				synced atomic.Uint64
				err    error
			)
			mem, random := vfs.NewMem(), rand.New(rand.NewPCG(uint64(at), 2))
			fs := hooked(mem, func(op errorfs.Op) error {
				if c.fails(op, ops.Add(1)-at) {
					return c.errno
				}
				return nil
			})
			for i := 0; i < 2 && err == nil; i++ {
				err = work(t, fs, random, &synced)
			}
			if err != nil {
				failures++
				require.ErrorIs(t, err, c.errno, "operation %d", at)
				require.NotErrorIs(t, err, ErrDamaged, "operation %d", at)
			}
			require.NoError(t, work(t, mem, random, &synced), "operation %d", at)
		}
		require.Greater(t, failures, 5)
	}
}

func TestWriterIsNotLeftWaitingForAFlushThatCannotSucceed(t *testing.T) {
	s := mustOpen(t, hooked(vfs.NewMem(), func(op errorfs.Op) error {
		if op.Kind == errorfs.OpFileWrite && strings.HasSuffix(op.Path, ".blob") {
			return syscall.ENOSPC
		}
		return nil
	}))
	var err error
	for i := uint64(0); err == nil; i++ {
		err = push(s, i, 1<<20)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	require.ErrorIs(t, s.Close(), syscall.ENOSPC)
}
