package store

import (
	"encoding/binary"
	"errors"
)

// A batch that leaves the machine, or is kept in a log of Skein's own, has a portable
// encoding, which does not change with Pebble's. It starts with the bytes that the
// deletions free. Each change follows: its kind, its key, and for a set its value. Numbers
// are unsigned varints, and a key or a value comes after its length.
const (
	portableSet    = 1
	portableDelete = 2
)

var errMalformed = errors.New("a batch is malformed")

// Size returns about the bytes in b.
func (b *Batch) Size() int { return len(b.data) }

// MovePortable appends b's portable encoding to dst, and empties b.
func (b *Batch) MovePortable(dst []byte) []byte {
	defer b.reset()
	dst = binary.AppendUvarint(dst, b.freed)
	for c := range b.changes(0) {
		if c.deleted {
			dst = appendSized(append(dst, portableDelete), c.key)
		} else {
			dst = appendSized(appendSized(append(dst, portableSet), c.key), c.value)
		}
	}
	return dst
}

// AddPortable adds the changes of a portable encoding. After an error b must not be applied.
func (b *Batch) AddPortable(data []byte) error {
	freed, n := binary.Uvarint(data)
	if n <= 0 {
		return errMalformed
	}
	b.freed += freed
	b.data = grow(b.data, len(data)+len(data)/16) // Pebble's keys are a byte longer
	for data = data[n:]; len(data) > 0; {
		c, rest, ok := cutChange(data)
		switch {
		case !ok:
			return errMalformed
		case c.deleted:
			b.Delete(c.key, -len(c.key)) // freed has its size
		default:
			b.Set(c.key, c.value)
		}
		data = rest
	}
	return nil
}

// cutChange reads the first change in data, which must not be empty.
func cutChange(data []byte) (c change, rest []byte, ok bool) {
	kind := data[0]
	c.deleted = kind == portableDelete
	c.key, rest, ok = cutSized(data[1:])
	if ok && kind == portableSet {
		c.value, rest, ok = cutSized(rest)
	}
	return c, rest, ok && len(c.key) > 0 && (kind == portableSet || c.deleted)
}

func appendSized(dst, field []byte) []byte {
	return appendBytes(binary.AppendUvarint(dst, uint64(len(field))), field)
}

func cutSized(data []byte) (field, rest []byte, ok bool) {
	size, n := binary.Uvarint(data)
	if n <= 0 || size > uint64(len(data)-n) {
		return nil, nil, false
	}
	end := n + int(size)
	return data[n:end:end], data[end:], true
}
