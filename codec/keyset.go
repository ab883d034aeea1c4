package codec

import (
	"bytes"
	"hash/maphash"
)

// A keySet finds a map's repeated keys in linear time. It holds the keys'
// offsets in the input, since a Go map would need a copy of each.
type keySet struct {
	// A small map's keys are in a list. The list is searched only for a key whose quickHash
	// equals that of an earlier key.
	list   [16]int
	listed int
	hashes [4]uint64 // a bit for each

	// A larger map has a hash table, which is never more than half full. Zero means an
	// empty slot, since no key lies at offset 0.
	table []int
}

// keySeed is random, so that a peer cannot choose keys that collide in the table.
var keySeed = maphash.MakeSeed()

// expect prepares an empty set to hold up to the given number of keys.
func (s *keySet) expect(keys int) {
	if keys > len(s.list) {
		s.table = make([]int, 2*keys)
	}
}

// addNew records the key at offset if its quick hash shows that it is new, and
// reports whether it did.
func (s *keySet) addNew(offset int, hash uint8) bool {
	word, bit := &s.hashes[hash/64], uint64(1)<<(hash%64)
	if s.table != nil || *word&bit != 0 {
		return false
	}
	*word |= bit
	s.list[s.listed] = offset
	s.listed++
	return true
}

// add records the key found at data[offset], and reports whether it is new.
func (s *keySet) add(data []byte, offset int, key token) bool {
	if s.table != nil {
		hash := maphash.Comparable(keySeed, [2]uint64{key.bits, maphash.Bytes(keySeed, key.data)})
		i := int(hash % uint64(len(s.table)))
		for ; s.table[i] != 0; i = (i + 1) % len(s.table) {
			if key.isAt(data, s.table[i]) {
				return false
			}
		}
		s.table[i] = offset
		return true
	}
	hash := uint8(key.bits)
	if n := len(key.data); n > 0 {
		hash += quickHash(n, key.data[0], key.data[n-1])
	}
	if s.addNew(offset, hash) {
		return true
	}
	for _, earlier := range s.list[:s.listed] {
		if key.isAt(data, earlier) {
			return false
		}
	}
	s.list[s.listed] = offset
	s.listed++
	return true
}

func (t token) isAt(data []byte, offset int) bool {
	r := reader{data: data, pos: offset}
	found := r.nextValid()
	return found.typ == t.typ && found.bits == t.bits && bytes.Equal(found.data, t.data)
}

// quickHash tells most names apart by their length and two of their bytes. A
// peer can make it collide, so a collision must cost little.
func quickHash(length int, first, last byte) uint8 { return uint8(length)*37 + first*11 + last }
