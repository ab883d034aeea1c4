package store

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A countingStore counts the batches that it is given.
type countingStore struct {
	Store
	applied int
}

func (s *countingStore) Apply(b *Batch) error {
	s.applied++
	return s.Store.Apply(b)
}

func TestTxnBehavesLikeASortedMapAndWritesOnlyAtCommit(t *testing.T) {
	keys := rapid.SliceOfN(rapid.SampledFrom([]byte{0, 'l', 0xff}), 1, 3)
	onBothStores(t, func(t *testing.T, open func() Store) {
		rapid.Check(t, func(t *rapid.T) {
			s, model := &countingStore{Store: open()}, map[string]string{}
			txn := NewTxn(s)
			defer func() {
				require.NoError(t, txn.Commit())
				require.NoError(t, s.Close())
			}()
			write := func(t *rapid.T) {
				key, size := keys.Draw(t, "key"), rapid.IntRange(-1, 2).Draw(t, "size")
				if size < 0 {
					txn.Delete(key, 0)
					delete(model, string(key))
					return
				}
				value := valueAt(rapid.Uint64().Draw(t, "value"), size*100)
				txn.Set(key, value)
				model[string(key)] = string(value)
			}
			get := func(t *rapid.T) {
				key := keys.Draw(t, "key")
				value, found := txn.Get(key)
				want, there := model[string(key)]
				require.Equal(t, there, found)
				require.Equal(t, want, string(value))
			}
			commit := func(t *rapid.T) {
				require.NoError(t, txn.Commit())
				require.LessOrEqual(t, s.applied, 1)
				s.applied = 0
			}
			t.Repeat(map[string]func(*rapid.T){
				"":       func(t *rapid.T) { require.Zero(t, s.applied) },
				"write":  write,
				"again":  write,
				"get":    get,
				"commit": commit,
				"scan": func(t *rapid.T) {
					from, to, limit := keys.Draw(t, "from"), keys.Draw(t, "to"), rapid.IntRange(1, 20).Draw(t, "limit")
					var got, want [][2]string
					for _, k := range slices.Sorted(maps.Keys(model)) {
						if k >= string(from) && k < string(to) && len(want) < limit {
							want = append(want, [2]string{k, model[k]})
						}
					}
					txn.Scan(from, to, func(key, value []byte) bool {
						write(t)
						get(t)
						got = append(got, [2]string{string(key), string(value)})
						return len(got) < limit
					})
					require.Equal(t, want, got)
				},
				"reopen": func(t *rapid.T) {
					commit(t)
					if d, ok := s.Store.(*disk); ok && rapid.IntRange(0, 3).Draw(t, "really") == 3 {
						require.NoError(t, d.Close())
						s.Store = mustOpen(t, d.fs)
					}
				},
			})
		})
	})
}

func TestTxnScanMergesManyWritesWithWhatIsStored(t *testing.T) {
	const count = 200
	txn := NewTxn(Memory())
	for i := uint64(0); i < count; i += 2 {
		txn.Set(queueKey(0, i), nil)
	}
	require.NoError(t, txn.Commit())
	var want, got [][]byte
	for i := range uint64(count) {
		if i%3 == 0 {
			txn.Delete(queueKey(0, i), 0)
			continue
		}
		if i%2 == 1 {
			txn.Set(queueKey(0, i), nil)
		}
		want = append(want, queueKey(0, i))
	}
	txn.Scan(queueKey(0, 0), queueKey(1, 0), func(key, _ []byte) bool {
		got = append(got, slices.Clone(key))
		return true
	})
	require.Equal(t, want, got)
}

func TestTxnThatHasFailedFindsAndWritesNothing(t *testing.T) {
	s := &countingStore{Store: Memory()}
	txn := NewTxn(s)
	txn.Set(counterKey, nil)
	txn.Fail(assert.AnError)
	txn.Fail(errClosed)
	_, found := txn.Get(counterKey)
	assert.False(t, found)
	assert.Equal(t, assert.AnError, txn.Commit())
	assert.Zero(t, s.applied)
}
