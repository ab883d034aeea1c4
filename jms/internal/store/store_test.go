package store

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.QuickProperties(30)
	goleak.VerifyTestMain(m)
}

const testDir = "/var/node"

var counterKey = []byte("count")

func queueKey(queue, position uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(append(make([]byte, 0, 17), 'z'), queue), position)
}

func valueAt(position uint64, size int) []byte {
	value := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(position), byte(position >> 8)}).Read(value)
	return value
}

// push applies a batch that appends one value and counts it.
func push(s Store, position uint64, size int) error {
	var b Batch
	b.Set(queueKey(0, position), valueAt(position, size))
	b.Set(counterKey, binary.BigEndian.AppendUint64(nil, position+1))
	return s.Apply(&b)
}

// pushed checks that s holds a prefix of whole pushes, and counts them.
func pushed(t require.TestingT, s Store, size int) (n uint64, err error) {
	txn := NewTxn(s)
	txn.Scan(queueKey(0, 0), queueKey(1, 0), func(key, value []byte) bool {
		require.Equal(t, queueKey(0, n), key)
		require.True(t, bytes.Equal(valueAt(n, size), value), "value %d has changed", n)
		n++
		return true
	})
	count, found := txn.Get(counterKey)
	count = bytes.Clone(count)
	if err := txn.Commit(); err != nil {
		return 0, err
	}
	if found || n > 0 {
		require.Equal(t, binary.BigEndian.AppendUint64(nil, n), count)
	}
	return n, nil
}

// read looks a key up, and returns only the error.
func read(s Store, key []byte) error {
	txn := NewTxn(s)
	txn.Get(key)
	return txn.Commit()
}

func mustOpen(t require.TestingT, fs vfs.FS) Store {
	s, err := Open(testDir, Options{FS: fs})
	require.NoError(t, err)
	return s
}

func flush(t require.TestingT, s Store) { require.NoError(t, s.(*disk).db.Flush()) }

func onBothStores(t *testing.T, test func(t *testing.T, open func() Store)) {
	t.Run("memory", func(t *testing.T) { test(t, Memory) })
	t.Run("disk", func(t *testing.T) { test(t, func() Store { return mustOpen(t, vfs.NewMem()) }) })
}

func TestCloseEndsCallsThatRaceWithIt(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		s := open()
		require.NoError(t, push(s, 0, 10))
		var started, done sync.WaitGroup
		for _, call := range []func() error{
			s.Sync,
			func() error { return read(s, counterKey) },
			func() error { return push(s, 0, 10) },
			func() error {
				txn := NewTxn(s)
				txn.Scan(nil, []byte{0xff}, func(key, _ []byte) bool { txn.Get(key); return true })
				return txn.Commit()
			},
		} {
			started.Add(1)
			done.Go(func() {
				err := call()
				started.Done()
				for err == nil {
					err = call()
				}
				assert.ErrorIs(t, err, errClosed)
			})
		}
		started.Wait()
		require.NoError(t, s.Close())
		done.Wait()
		require.NoError(t, s.Close())
	})
}

func TestBatchCanBeReusedAfterManySmallChanges(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		s := open()
		defer s.Close()
		const each = 30_000 // under maxKeptBatch, but too many for a memtable
		var b Batch
		for queue := range uint64(2) {
			for i := range uint64(each) {
				b.Set(queueKey(queue, i), nil)
			}
			require.NoError(t, s.Apply(&b))
		}
		n, txn := 0, NewTxn(s)
		txn.Scan(queueKey(0, 0), queueKey(2, 0), func(_, _ []byte) bool { n++; return true })
		require.NoError(t, txn.Commit())
		require.Equal(t, 2*each, n)
	})
}
