package store

import (
	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
)

// scatteredFilter gives each table a Bloom filter of its keys of ScatteredKind, so that
// looking for a missing key reads no block. Other keys are read in order, and a filter would
// cost them time and gain them nothing.
type scatteredFilter struct{ pebble.FilterPolicy }

const bloomBitsPerKey = 10

func newScatteredFilter() scatteredFilter {
	return scatteredFilter{bloom.FilterPolicy(bloomBitsPerKey)}
}

func isScattered(key []byte) bool {
	return len(key) > 1 && key[0] == userSpace && key[1] == ScatteredKind
}

// Name is stored in each table. It differs from the standard name, so that Pebble never takes
// this filter for a filter of all keys.
func (scatteredFilter) Name() string { return "skein.scattered" }

func (f scatteredFilter) MayContain(t pebble.FilterType, filter, key []byte) bool {
	return !isScattered(key) || f.FilterPolicy.MayContain(t, filter, key)
}

func (f scatteredFilter) NewWriter(t pebble.FilterType) pebble.FilterWriter {
	return scatteredWriter{f.FilterPolicy.NewWriter(t)}
}

type scatteredWriter struct{ pebble.FilterWriter }

func (w scatteredWriter) AddKey(key []byte) {
	if isScattered(key) {
		w.FilterWriter.AddKey(key)
	}
}
