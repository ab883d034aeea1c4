// Package backup is the format of a backup file: a store's keys and values, with a description
// and checksums. Every later version of Skein must read what it writes. docs/backup.md has the
// layout. Of Skein it imports only the packages schema, store, wellknown and wire.
package backup

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms/internal/store"
)

// A file starts with magic, the version of its format, and a checksum. Every version keeps
// those three in the same place.
const (
	magic   = wellknown.BackupMagic
	version = 1
)

// Blocks follow. Each has its kind, the size of its data, a checksum, the data, and another
// checksum. The first checksum tells a damaged size from a file that was cut short.
const (
	descriptionBlock = 'D' // the first: a Description in JSON
	recordsBlock     = 'R' // the next part of the records, which may end within one
	endBlock         = 'E' // the last: the number of records, in eight bytes

	blockHeadSize = 1 + 4
	maxBlockSize  = 1 << 20
)

// A record is the sizes of a key and of its value, as unsigned varints, followed by the key
// and the value. Keys ascend. Neither a key nor a value has over maxFieldSize bytes, which is
// twice the largest message.
const maxFieldSize = 128 << 20

// A Description says which node a backup was taken from, and when.
type Description struct {
	// Node is the id of the node or the replica set.
	Node string    `json:"node"`
	Time time.Time `json:"time"`
	// StoreFormat is the store.Version of the records.
	StoreFormat int  `json:"store_format"`
	Replicated  bool `json:"replicated,omitempty"`
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A checksum is the CRC-32C of all of a file so far, leaving out its checksums. So the check
// also fails after a block that is missing, out of place or from another backup.
type checksum uint32

func (c *checksum) add(data []byte) { *c = checksum(crc32.Update(uint32(*c), castagnoli, data)) }

// seal adds dst[from:] to the checksum, and appends the checksum to dst.
func (c *checksum) seal(dst []byte, from int) []byte {
	c.add(dst[from:])
	return binary.BigEndian.AppendUint32(dst, uint32(*c))
}

// A refusalError says why a file cannot be restored. It matches its class in errors.Is, but
// does not use the text of the class, which speaks of a store.
type refusalError struct {
	class error
	text  string
}

func (r *refusalError) Error() string { return r.text }
func (r *refusalError) Unwrap() error { return r.class }

func damaged(format string, args ...any) error {
	return &refusalError{store.ErrDamaged, "the backup is damaged: " + fmt.Sprintf(format, args...)}
}

func tooNew(what string, has, reads int64) error {
	return &refusalError{store.ErrNewerFormat, fmt.Sprintf("the backup has a newer format: %s is %d, and this version of Skein reads up to %d: use a later version", what, has, reads)}
}
