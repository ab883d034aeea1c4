package backup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms/internal/store"
)

// A blockReader reads a file's blocks. It returns no byte before it has verified the byte's
// checksum.
type blockReader struct {
	source io.Reader
	offset int64
	sum    checksum
	buffer []byte
}

// readStart reads what comes before the first block.
func (b *blockReader) readStart() error {
	start, err := b.read(len(magic))
	switch {
	case !strings.HasPrefix(magic, string(start)):
		return notABackup(string(start), b.source)
	case err != nil:
		return err
	}
	b.sum.add(start)
	field, err := b.readChecked(4)
	if err != nil {
		return err
	}
	switch has := binary.BigEndian.Uint32(field); {
	case has > version:
		return tooNew("the file's", int64(has), version)
	case has == 0:
		return damaged("it names no format")
	}
	return nil
}

// next returns a block, whose data is valid until the next call.
func (b *blockReader) next() (kind byte, data []byte, _ error) {
	head, err := b.readChecked(blockHeadSize)
	if err != nil {
		return 0, nil, err
	}
	kind, size := head[0], binary.BigEndian.Uint32(head[1:])
	if size > maxBlockSize {
		return 0, nil, damaged("the block at byte %d is too large", b.offset)
	}
	data, err = b.readChecked(int(size))
	return kind, data, err
}

// readEnd fails unless the file has ended.
func (b *blockReader) readEnd() error {
	switch _, err := io.ReadFull(b.source, make([]byte, 1)); {
	case err == nil:
		return damaged("it ends at byte %d, and more bytes follow", b.offset)
	case !errors.Is(err, io.EOF):
		return err
	}
	return nil
}

// readChecked reads some bytes, and the checksum after them.
func (b *blockReader) readChecked(size int) ([]byte, error) {
	start := b.offset
	data, err := b.read(size + crc32.Size)
	if err != nil {
		return nil, err
	}
	b.sum.add(data[:size])
	if uint32(b.sum) != binary.BigEndian.Uint32(data[size:]) {
		return nil, damaged("bytes %d to %d fail their checksum", start, b.offset)
	}
	return data[:size], nil
}

// read reads size bytes. If the file ends sooner, it returns the bytes that it got, and an
// error.
func (b *blockReader) read(size int) ([]byte, error) {
	b.buffer = slices.Grow(b.buffer[:0], size)[:size]
	n, err := io.ReadFull(b.source, b.buffer)
	b.offset += int64(n)
	switch {
	case err != io.EOF && err != io.ErrUnexpectedEOF: // not errors.Is: a source's own failure may wrap those
	case b.offset == 0:
		err = &refusalError{store.ErrDamaged, "the backup is truncated: it is empty"}
	default:
		err = &refusalError{store.ErrDamaged, fmt.Sprintf("the backup is truncated: it stops after %d bytes, before its end", b.offset)}
	}
	return b.buffer[:n], err
}
