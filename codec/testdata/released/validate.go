package released

import (
	"bytes"
	"hash/maphash"
	"unicode/utf8"
)

const (
	// maxDepth limits arrays and maps inside each other; the envelope's own
	// array is level 1.
	maxDepth = 128
	// maxValues limits all values, with map keys and the envelope itself.
	maxValues = 10_000_000

	bodyLevel   = 2
	headerLevel = 3 // of a value in the header
)

// validate checks and passes over one value, at the given level.
func (r *reader) validate(level int, extensions bool) error {
	t, err := r.next()
	if err != nil {
		return err
	}
	return r.validateContents(t, level, extensions)
}

// validateContents is validate for a value whose first token has been read.
func (r *reader) validateContents(t token, level int, extensions bool) error {
	switch t.typ {
	case TypeString:
		if !utf8.Valid(t.data) {
			return errUTF8
		}
	case typeExtension:
		if !extensions {
			return invalid("only an object body may hold an extension value")
		}
		if t.isTime() {
			_, err := t.time()
			return err
		}
	case TypeArray:
		if err := r.enter(t.children(), level); err != nil {
			return err
		}
		for range t.len() {
			if err := r.validate(level+1, extensions); err != nil {
				return err
			}
		}
	case TypeMap:
		return r.validateMap(t, level, extensions, false)
	}
	return nil
}

func (r *reader) validateMap(t token, level int, extensions, stringKeys bool) error {
	if err := r.enter(t.children(), level); err != nil {
		return err
	}
	var small [32]int
	seen := keySet(small[:])
	if 2*t.len() > len(small) {
		seen = newKeySet(t.len())
	}
	for range t.len() {
		start := r.pos
		key, err := r.next()
		switch {
		case err != nil:
			return err
		case key.typ == TypeArray || key.typ == TypeMap, stringKeys && key.typ != TypeString:
			return invalid("%s cannot be a key of this map: use a string", key)
		case !seen.add(r.data, start, key):
			return repeated(key)
		}
		if err := r.validateContents(key, level+1, extensions); err != nil {
			return err
		}
		if err := r.validate(level+1, extensions); err != nil {
			return err
		}
	}
	return nil
}

// enter accounts for an array or a map. Every value takes a byte, so all the
// lengths together, not only each alone, must fit in the input. That is what
// lets callers allocate by a length.
func (r *reader) enter(children uint64, level int) error {
	total := uint64(r.nested) + children
	switch {
	case level > maxDepth:
		return errDepth
	case total > uint64(len(r.data)):
		return errTruncated
	case total >= maxValues: // the outermost value makes one more
		return errValues
	}
	r.nested = int(total)
	return nil
}

func (r *reader) end() error {
	if extra := len(r.data) - r.pos; extra > 0 {
		return invalid("%d trailing bytes", extra)
	}
	return nil
}

func repeated(key token) error { return invalid("repeated key: %s", key) }

// A keySet finds a map's repeated keys in linear time. It is a hash table of
// the keys' offsets in the input, since a Go map would need a copy of each.
// It is never more than half full, and no key lies at offset 0.
type keySet []int

// keySeed is random, so that a peer cannot choose keys that collide.
var keySeed = maphash.MakeSeed()

func newKeySet(keys int) keySet { return make(keySet, 2*keys) }

// add records the key found at data[offset], and reports whether it is new.
func (s keySet) add(data []byte, offset int, key token) bool {
	hash := maphash.Comparable(keySeed, [2]uint64{key.bits, maphash.Bytes(keySeed, key.data)})
	i := int(hash % uint64(len(s)))
	for ; s[i] != 0; i = (i + 1) % len(s) {
		r := reader{data: data, pos: s[i]}
		if t := r.nextValid(); t.typ == key.typ && t.bits == key.bits && bytes.Equal(t.data, key.data) {
			return false
		}
	}
	s[i] = offset
	return true
}

// validUTF8 is utf8.ValidString, but quicker on the short ASCII names that
// make up most of an envelope.
func validUTF8(s string) bool {
	if len(s) <= 16 {
		var all byte
		for i := range len(s) {
			all |= s[i]
		}
		if all < utf8.RuneSelf {
			return true
		}
	}
	return utf8.ValidString(s)
}
