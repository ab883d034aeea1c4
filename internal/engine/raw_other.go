//go:build !unix

package engine

import (
	"errors"

	"github.com/skeinmq/skein/internal/duplex"
)

// Without non-blocking descriptors there is no direct I/O: no peer has a
// rawConn, and its goroutines do all its reads and writes.
type rawConn struct{}

func newRawConn(duplex.Conn, *readBuffer) *rawConn { return nil }

func (*rawConn) read() (int, error)  { return 0, errors.ErrUnsupported }
func (*rawConn) tryWrite([]byte) int { return 0 }
