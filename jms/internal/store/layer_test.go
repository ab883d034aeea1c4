package store

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// A liveReader shows each batch as soon as it is applied, even to a scan that is under way.
type liveReader map[string]string

func (r liveReader) apply(changes []change) {
	for _, c := range changes {
		if c.deleted {
			delete(r, string(c.key))
		} else {
			r[string(c.key)] = string(c.value)
		}
	}
}

func (r liveReader) Get(key []byte) ([]byte, bool, error) {
	value, found := r[string(key)]
	return []byte(value), found, nil
}

func (r liveReader) Scan(from, to []byte, yield func(key, value []byte) bool) error {
	for next := string(from); ; {
		keys := slices.Sorted(maps.Keys(r))
		i, _ := slices.BinarySearch(keys, next)
		if i == len(keys) || keys[i] >= string(to) || !yield([]byte(keys[i]), []byte(r[keys[i]])) {
			return nil
		}
		next = keys[i] + "\x00"
	}
}

func (liveReader) Close() error { return nil }

// checkOverlay compares reads of layers over base with a model. Apply writes to base.
func checkOverlay(t *rapid.T, base func() Reader, apply func([]change)) {
	model, first := liveReader{}, anyChanges.Draw(t, "base")
	model.apply(first)
	apply(first)
	pending := rapid.SliceOfN(anyChanges, 0, 4).Draw(t, "layers")
	var layers []*Layer
	for _, changes := range pending {
		model.apply(changes)
		layers = append(layers, NewLayer(batchOf(changes).MovePortable(nil)))
	}
	r := Overlay(base(), layers)
	defer r.Close()

	meanwhile := func(t *rapid.T) {
		if len(pending) > 0 && rapid.IntRange(0, 9).Draw(t, "luck") == 5 {
			apply(pending[0])
			pending = pending[1:]
		}
	}
	get := func(t *rapid.T) {
		meanwhile(t)
		key := fewKeys.Draw(t, "key")
		value, found, err := r.Get(key)
		require.NoError(t, err)
		want, has := model[string(key)]
		require.Equal(t, has, found)
		require.Equal(t, want, string(value))
	}
	scan := func(t *rapid.T, from, to []byte) {
		limit := rapid.SampledFrom([]int{100, 1, 2, 5}).Draw(t, "limit")
		collect := func(r Reader, each func(*rapid.T)) (pairs []string) {
			require.NoError(t, r.Scan(from, to, func(key, value []byte) bool {
				pairs = append(pairs, string(key)+"="+string(value))
				each(t)
				return len(pairs) < limit
			}))
			return pairs
		}
		require.Equal(t, collect(model, func(*rapid.T) {}), collect(r, get))
	}
	t.Repeat(map[string]func(*rapid.T){
		"get":      get,
		"scan":     func(t *rapid.T) { scan(t, fewKeys.Draw(t, "from"), fewKeys.Draw(t, "to")) },
		"scan all": func(t *rapid.T) { scan(t, nil, []byte{0xff}) },
	})
}

func TestAnOverlayReadsAsIfItsLayersWereApplied(t *testing.T) {
	t.Run("a base that shows every write at once", rapid.MakeCheck(func(t *rapid.T) {
		base := liveReader{}
		checkOverlay(t, func() Reader { return base }, base.apply)
	}))
	t.Run("disk", rapid.MakeCheck(func(t *rapid.T) {
		s := mustOpenUnlogged(t, vfs.NewMem())
		defer s.Close() // which would hang if the overlay left its base open
		checkOverlay(t, func() Reader {
			r, err := s.NewReader()
			require.NoError(t, err)
			return r
		}, func(changes []change) { require.NoError(t, s.Apply(batchOf(changes))) })
	}))
}

type failingReader struct {
	Reader
	err error
}

func (r failingReader) Scan([]byte, []byte, func(key, value []byte) bool) error { return r.err }

func TestAnOverlayYieldsNothingBeyondAFailureOfItsBase(t *testing.T) {
	base := failingReader{err: errors.New("unreadable")}
	r := Overlay(base, []*Layer{NewLayer(batchOf([]change{{key: []byte("k")}}).MovePortable(nil))})
	require.Equal(t, base.err, r.Scan(nil, []byte{0xff}, func(key, _ []byte) bool {
		require.Failf(t, "the keys before it may be missing", "got %q", key)
		return true
	}))
}

// A commit of large or grouped messages writes keys of several kinds in rotation.
func BenchmarkScanOfALayerWhoseKindsAlternate(b *testing.B) {
	var batch Batch
	for i := range uint64(10_000) {
		batch.Set(append([]byte{'y'}, queueKey(0, i)...), nil)
		batch.Set(queueKey(0, i), nil)
	}
	data := batch.MovePortable(nil)
	for b.Loop() {
		r := Overlay(liveReader{}, []*Layer{NewLayer(data)})
		require.NoError(b, r.Scan(queueKey(0, 0), queueKey(1, 0), func(_, _ []byte) bool { return true }))
	}
}
