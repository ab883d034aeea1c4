package backup

import (
	"fmt"
	"io"
	"strings"

	"github.com/skeinmq/skein/jms/internal/store"
)

// wrappers lists the formats of compression and archiving in which a backup is often kept,
// with their signatures.
var wrappers = []struct {
	offset                  int
	signature, name, remedy string
}{
	{0, "\x1f\x8b", "a gzip file", "decompress it first, as with gunzip"},
	{0, "\x28\xb5\x2f\xfd", "a zstd file", "decompress it first, as with zstd -d"},
	{0, "\xfd7zXZ\x00", "an xz file", "decompress it first, as with xz -d"},
	{0, "\x04\x22\x4d\x18", "an lz4 file", "decompress it first, as with lz4 -d"},
	{0, "BZh", "a bzip2 file", "decompress it first, as with bunzip2"},
	{0, "PK\x03\x04", "a zip archive", "extract the backup from it first"},
	{257, "ustar", "a tar archive", "extract the backup from it first; a node's directory needs only extracting, and no restore"},
}

// signaturesEnd is how many bytes of a file hold every signature.
const signaturesEnd = 262

// notABackup returns the error for a file that does not begin with magic. Start is what has
// been read of the file, and rest is the remainder.
func notABackup(start string, rest io.Reader) error {
	more, _ := io.ReadAll(io.LimitReader(rest, signaturesEnd-int64(len(start)))) // the file is refused in any case
	head := start + string(more)
	for _, w := range wrappers {
		if strings.HasPrefix(head[min(w.offset, len(head)):], w.signature) {
			return &refusalError{store.ErrDamaged, fmt.Sprintf("this is no Skein backup, and looks like %s: %s", w.name, w.remedy)}
		}
	}
	return &refusalError{store.ErrDamaged, fmt.Sprintf("this is no Skein backup, or its start is damaged: it begins with %q, and a backup with %q", start, magic)}
}
