package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"
	"strings"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// Pebble v2.1 panics when it finds a blob file damaged ("unknown metadata
// type"). So the damage is found here first, and Pebble sees only a read that
// failed.

const (
	blobSuffix     = ".blob"
	blobFooterSize = 38
)

// errUnreadable wraps no other error, so that Pebble cannot take it for damage.
var errUnreadable = errors.New("a blob file cannot be read")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// auditBlobs checks that db's blob files are there, as Pebble does for tables.
func auditBlobs(db *pebble.DB, fs vfs.FS, dir string) error {
	for blob := range db.DebugCurrentVersion().BlobFiles.All() {
		name := blob.Physical.FileNum.String() + blobSuffix
		info, err := fs.Stat(fs.PathJoin(dir, name))
		if err != nil {
			return err
		}
		if uint64(info.Size()) != blob.Physical.Size {
			return fmt.Errorf("%s has %d bytes, and had %d", name, info.Size(), blob.Physical.Size)
		}
	}
	return nil
}

func (g guardedFS) Open(name string, o ...vfs.OpenOption) (vfs.File, error) {
	if !strings.HasSuffix(name, blobSuffix) {
		return g.FS.Open(name, o...)
	}
	f, err := g.FS.Open(name, o...)
	if err != nil {
		g.fault.set(err)
		return nil, errUnreadable
	}
	return blobFile{f, name, g.fault}, nil
}

type blobFile struct {
	vfs.File
	name  string
	fault *fault
}

func (f blobFile) refuse(err error) error {
	f.fault.set(fmt.Errorf("%s: %w", f.name, err))
	return errUnreadable
}

func (f blobFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	if err != nil {
		return nil, f.refuse(err)
	}
	if info.Size() < blobFooterSize {
		return nil, f.refuse(errors.New("it has been cut short"))
	}
	return info, nil
}

// ReadAt verifies the checksum of what it reads. It relies on Pebble to read either one whole
// block, which ends with its checksum, or the footer, which begins with its checksum.
func (f blobFile) ReadAt(p []byte, offset int64) (int, error) {
	if n, err := f.File.ReadAt(p, offset); n < len(p) {
		return 0, f.refuse(err)
	}
	end := len(p) - crc32.Size
	if end >= 0 && sumsTo(p[:end], p[end:]) || len(p) == blobFooterSize && sumsTo(p[crc32.Size:], p) {
		return len(p), nil
	}
	return 0, f.refuse(fmt.Errorf("the %d bytes at %d fail their checksum", len(p), offset))
}

// sumsTo reports whether sum begins with Pebble's checksum of data.
func sumsTo(data, sum []byte) bool {
	return bits.RotateLeft32(crc32.Checksum(data, castagnoli), -15)+0xa282ead8 == binary.LittleEndian.Uint32(sum)
}
