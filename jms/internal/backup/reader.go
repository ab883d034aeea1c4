package backup

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// errEnd says that the end block has come. That is damage unless it comes between two records.
var errEnd = damaged("its last record is not whole")

// A Reader reads and checks one file. Its refusals are a [store.ErrDamaged] or a
// [store.ErrNewerFormat].
type Reader struct {
	contents Contents
	blocks   blockReader
	// afterBlock is called for each block of records, and its error ends the reading.
	afterBlock func() error
	rest       []byte // of the current block
}

// NewReader reads a file as far as its description. Progress is called after each later block.
func NewReader(ctx context.Context, source io.Reader, progress func(Contents)) (*Reader, error) {
	r := &Reader{blocks: blockReader{source: source}}
	r.afterBlock = func() error {
		progress(r.contents)
		return ctx.Err()
	}
	if err := r.blocks.readStart(); err != nil {
		return nil, err
	}
	kind, data, err := r.blocks.next()
	d := &r.contents.Description
	switch {
	case err != nil:
		return nil, err
	case kind != descriptionBlock || json.Unmarshal(data, d) != nil || d.StoreFormat < 1:
		return nil, damaged("its description cannot be read")
	case d.StoreFormat > store.Version:
		return nil, tooNew("its records'", int64(d.StoreFormat), store.Version)
	case !wire.ValidID(d.Node):
		return nil, damaged("its description names no node")
	}
	return r, nil
}

// Check reads the rest of the file. It holds no message in memory.
func (r *Reader) Check() (Contents, error) { return r.readRecords(nil) }

const (
	// batchSize is about what Restore applies at once.
	batchSize = 128 << 10
	// The store keeps several batches in memory until it has written them out. So after a
	// value of largeValue bytes, Restore waits for the store to write it out.
	largeValue = 8 << 20
)

// Restore reads the rest of the file into an empty store. After an error the store holds only
// a part of the records.
func (r *Reader) Restore(s store.Store) (Contents, error) {
	var batch store.Batch
	contents, err := r.readRecords(func(key, value []byte) error {
		batch.Set(key, value)
		if batch.Size() < batchSize {
			return nil
		}
		if err := s.Apply(&batch); err != nil || len(value) < largeValue {
			return err
		}
		return s.Sync()
	})
	if err != nil {
		return contents, err
	}
	return contents, s.Apply(&batch)
}

// readRecords gives each record to keep, unless that is nil.
func (r *Reader) readRecords(keep func(key, value []byte) error) (Contents, error) {
	var key, lastKey, value []byte
	for records := uint64(0); ; records++ {
		if err := r.fill(); errors.Is(err, errEnd) {
			return r.finish(records)
		} else if err != nil {
			return Contents{}, err
		}
		keySize, valueSize, err := r.readSizes()
		if err != nil {
			return Contents{}, err
		}
		key, lastKey = lastKey, key
		if key, err = r.read(key, keySize); err != nil {
			return Contents{}, err
		}
		if bytes.Compare(key, lastKey) <= 0 { // which an empty key is too
			return Contents{}, damaged("its keys are out of order before byte %d", r.blocks.offset)
		}
		kind := schema.Kind(key[0])
		if keep != nil || isCounted(kind) {
			value, err = r.read(value, valueSize)
		} else {
			err = r.take(valueSize, func([]byte) {})
		}
		if err == nil {
			err = r.contents.count(kind, value)
		}
		if err == nil && keep != nil {
			err = keep(key, value)
		}
		if err != nil {
			return Contents{}, err
		}
	}
}

// finish checks the end block, whose data is in r.rest.
func (r *Reader) finish(records uint64) (Contents, error) {
	if len(r.rest) != 8 || binary.BigEndian.Uint64(r.rest) != records {
		return Contents{}, damaged("it has %d records, and its end gives another number", records)
	}
	if !r.contents.identified {
		return Contents{}, damaged("its records are not those of node %s", r.contents.Node)
	}
	if err := r.blocks.readEnd(); err != nil {
		return Contents{}, err
	}
	r.contents.ExpectedSize = r.contents.Size
	return r.contents, nil
}

// fill reads blocks until r.rest has something.
func (r *Reader) fill() error {
	for len(r.rest) == 0 {
		kind, data, err := r.blocks.next()
		r.rest, r.contents.Size = data, r.blocks.offset
		switch {
		case err != nil:
			return err
		case kind == endBlock:
			return errEnd
		case kind != recordsBlock:
			return damaged("the block before byte %d is of an unknown kind", r.blocks.offset)
		}
		if err := r.afterBlock(); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) readSizes() (key, value int, err error) {
	if key, err = r.readSize(); err == nil {
		value, err = r.readSize()
	}
	return key, value, err
}

// readSize reads a varint, which may lie across two blocks.
func (r *Reader) readSize() (size int, _ error) {
	for shift := 0; shift < 28; shift += 7 { // four bytes hold maxFieldSize
		if err := r.fill(); err != nil {
			return 0, err
		}
		b := r.rest[0]
		r.rest, size = r.rest[1:], size|int(b&0x7f)<<shift
		if b < 0x80 && size <= maxFieldSize {
			return size, nil
		}
	}
	return 0, damaged("a record before byte %d is too large", r.blocks.offset)
}

// read reads some bytes of a record, into buffer if that is large enough.
func (r *Reader) read(buffer []byte, size int) ([]byte, error) {
	buffer = slices.Grow(buffer[:0], size)
	err := r.take(size, func(part []byte) { buffer = append(buffer, part...) })
	return buffer, err
}

// take passes on the next bytes of a record, in parts.
func (r *Reader) take(size int, use func(part []byte)) error {
	for size > 0 {
		if err := r.fill(); err != nil {
			return err
		}
		n := min(size, len(r.rest))
		use(r.rest[:n])
		r.rest, size = r.rest[n:], size-n
	}
	return nil
}
