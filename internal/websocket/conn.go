// Package websocket is the WebSocket protocol (RFC 6455) with no extensions: the HTTP
// upgrade, and the frames that follow it. The ws and wss schemes and the STOMP listener
// share it. The caller keeps the connection beneath, with its deadlines and its Close.
//
// Skein does not use a library for this, because its sockets promise what
// github.com/coder/websocket cannot do:
//
//   - Shutdown loses nothing, so each direction must end on its own. The library
//     discards what arrives after its close frame, and answers the peer's at once.
//   - A message is refused, or waits for memory, as soon as its header is read. The
//     library does not tell a message's size.
//   - A slow receiver stays connected. The library gives up on a pong that has waited
//     five seconds behind data.
//
// The library also takes about four times the CPU time for a small message. The tests use
// it as an independent peer.
//
// The package knows nothing of ZMTP or STOMP, and imports no other package of Skein.
package websocket

import (
	"bufio"
	"io"
	"sync"
	"sync/atomic"
)

// BufferSize is a size for a Conn's buffer of input at which one system call brings many
// small messages. Any other size works too.
const BufferSize = 32 << 10

// A Conn is a connection that has been upgraded. One goroutine at a time may read messages,
// and one at a time may write them. Any goroutine may call Ping, CloseWrite and OwesClose.
type Conn struct {
	// OnControl, if set, is called from within Next and Read for each ping (true) and
	// each pong (false). Pings are answered either way.
	OnControl func(pinged bool)

	subprotocol string
	client      bool

	// These belong to the goroutine that reads.
	in   *bufio.Reader
	left uint64 // bytes of the current frame's payload that are unread
	key  uint32 // their mask
	more bool   // another fragment of the message follows that frame

	writeMu  sync.Mutex // held while writing
	out      io.Writer
	control  Encoder
	midFrame bool  // the last write ended within a frame
	writeErr error // why nothing more may be written

	pendingMu sync.Mutex // may be taken under writeMu
	pending   pendingControl

	closeStatus atomic.Uint32 // for our close frame
	closeDue    atomic.Bool   // the peer has sent its close frame, or has broken the protocol
	closeSent   atomic.Bool
}

func newConn(in *bufio.Reader, out io.Writer, subprotocol string, client bool) *Conn {
	c := &Conn{in: in, out: out, subprotocol: subprotocol, client: client}
	c.control = c.NewEncoder()
	c.closeStatus.Store(statusNormal)
	return c
}

// Subprotocol returns the subprotocol that was agreed, spelled as in the [Policy] or the
// call of [Request].
func (c *Conn) Subprotocol() string { return c.subprotocol }
