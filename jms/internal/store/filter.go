package store

import "hash/maphash"

var filterSeed = maphash.MakeSeed()

// A filter is a Bloom filter with room for a few thousand keys. Each key sets three bits of
// one word. The zero value is empty.
type filter struct {
	words [1024]uint64
	used  bool
}

func (f *filter) locate(key []byte) (word *uint64, bits uint64) {
	h := maphash.Bytes(filterSeed, key)
	return &f.words[h>>32%uint64(len(f.words))], 1<<(h&63) | 1<<(h>>6&63) | 1<<(h>>12&63)
}

func (f *filter) add(key []byte) {
	word, bits := f.locate(key)
	*word |= bits
	f.used = true
}

func (f *filter) mayHave(key []byte) bool {
	word, bits := f.locate(key)
	return *word&bits == bits
}

func (f *filter) reset() {
	if f.used {
		*f = filter{}
	}
}
