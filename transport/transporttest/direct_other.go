//go:build !unix

package transporttest

import (
	"io"

	"github.com/skeinmq/skein/internal/duplex"
)

// directIO returns nil here, where a socket has no use for a descriptor.
func directIO(duplex.Conn) (io.ReadWriter, error) { return nil, nil }
