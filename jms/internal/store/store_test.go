package store

import (
	"bytes"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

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
	err = s.Scan(queueKey(0, 0), queueKey(1, 0), func(key, value []byte) bool {
		require.Equal(t, queueKey(0, n), key)
		require.True(t, bytes.Equal(valueAt(n, size), value), "value %d has changed", n)
		n++
		return true
	})
	if err != nil {
		return 0, err
	}
	count, found, err := s.Get(counterKey)
	if err == nil && (found || n > 0) {
		require.Equal(t, binary.BigEndian.AppendUint64(nil, n), count)
	}
	return n, err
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

func TestStoreBehavesLikeASortedMap(t *testing.T) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'l', 0xff}), 0, 2)
	onBothStores(t, func(t *testing.T, open func() Store) {
		rapid.Check(t, func(t *rapid.T) {
			s, model := open(), map[string]string{}
			defer func() { require.NoError(t, s.Close()) }()
			var b Batch
			t.Repeat(map[string]func(*rapid.T){
				"apply": func(t *rapid.T) {
					for _, op := range rapid.SliceOfN(rapid.IntRange(0, 4), 0, 6).Draw(t, "ops") {
						switch key := keys.Draw(t, "key"); op {
						case 3:
							b.Delete(key)
							delete(model, string(key))
						case 4:
							to := keys.Draw(t, "to")
							b.DeleteRange(key, to)
							s.Reclaim(key, to)
							maps.DeleteFunc(model, func(k, _ string) bool { return k >= string(key) && k < string(to) })
						default:
							value := valueAt(rapid.Uint64().Draw(t, "value"), op*100)
							b.Set(key, value[:op], value[op:])
							model[string(key)] = string(value)
						}
					}
					require.NoError(t, s.Apply(&b))
					require.True(t, b.Empty())
				},
				"get": func(t *rapid.T) {
					key := keys.Draw(t, "key")
					value, found, err := s.Get(key)
					require.NoError(t, err)
					want, there := model[string(key)]
					require.Equal(t, there, found)
					require.Equal(t, want, string(value))
				},
				"scan": func(t *rapid.T) {
					from, to, limit := keys.Draw(t, "from"), keys.Draw(t, "to"), rapid.IntRange(1, 9).Draw(t, "limit")
					var got, want [][2]string
					for _, k := range slices.Sorted(maps.Keys(model)) {
						if k >= string(from) && k < string(to) && len(want) < limit {
							want = append(want, [2]string{k, model[k]})
						}
					}
					require.NoError(t, s.Scan(from, to, func(key, value []byte) bool {
						got = append(got, [2]string{string(key), string(value)})
						return len(got) < limit
					}))
					require.Equal(t, want, got)
				},
				"settle": func(t *rapid.T) {
					require.NoError(t, s.Sync())
					if d, ok := s.(*disk); ok && rapid.IntRange(0, 3).Draw(t, "reopen") == 3 {
						require.NoError(t, s.Close())
						s = mustOpen(t, d.space.fs)
					}
				},
			})
		})
	})
}

func TestCloseEndsCallsThatRaceWithIt(t *testing.T) {
	onBothStores(t, func(t *testing.T, open func() Store) {
		s := open()
		require.NoError(t, push(s, 0, 10))
		var started, done sync.WaitGroup
		get := func() error { _, _, err := s.Get(counterKey); return err }
		for _, call := range []func() error{
			s.Sync, get,
			func() error { return push(s, 0, 10) },
			func() error { return s.Scan(nil, []byte{0xff}, func(_, _ []byte) bool { return get() == nil }) },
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
				b.Set(queueKey(queue, i))
			}
			require.NoError(t, s.Apply(&b))
		}
		n := 0
		require.NoError(t, s.Scan(queueKey(0, 0), queueKey(2, 0), func(_, _ []byte) bool { n++; return true }))
		require.Equal(t, 2*each, n)
	})
}
