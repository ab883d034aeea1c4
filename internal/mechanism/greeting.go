package mechanism

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// versionWait is how long the end of the greeting waits for the peer's version.
// Some peers say nothing until they have read all of it.
const versionWait = 500 * time.Millisecond

// greet exchanges greetings, and reports whether the peer is of ZMTP 2.0, in
// which case only the versions have been exchanged.
func (h *handshake) greet() (old bool, err error) {
	name := Name(h.Security)
	ours := zmtp.Greeting{Mechanism: name, Server: IsServer(h.Security)}.Append(nil)
	theirs := make([]byte, 0, zmtp.GreetingSize)
	finish := sync.OnceValue(func() error {
		_, err := h.conn.Write(ours)
		return err
	})
	if h.AllowOld {
		// A peer of 2.0 would take whatever follows the version for frames.
		if _, err := h.conn.Write(ours[:zmtp.VersionSize]); err != nil {
			return false, err
		}
		ours = ours[zmtp.VersionSize:]
		late := time.AfterFunc(versionWait, func() { _ = finish() })
		theirs, _, err = readGreeting(h.conn, theirs, zmtp.VersionSize)
		if inTime := late.Stop(); inTime && zmtp.IsVersion2(theirs) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	if err := finish(); err != nil {
		return false, err
	}
	switch _, g, err := readGreeting(h.conn, theirs, zmtp.GreetingSize); {
	case err != nil:
		return false, err
	case g.Mechanism != name:
		return false, fmt.Errorf("%w: the peer uses the %+q mechanism, and this socket %s", socket.ErrIncompatible, g.Mechanism, name)
	case g.Server && IsServer(h.Security):
		// Each would wait for the other's HELLO.
		return false, fmt.Errorf("%w: both sides are %s servers", socket.ErrIncompatible, name)
	default:
		h.Legacy = g.Legacy
		return false, nil
	}
}

// readGreeting reads into buf until that holds size bytes of a ZMTP 3 greeting.
func readGreeting(r io.Reader, buf []byte, size int) ([]byte, zmtp.Greeting, error) {
	for {
		n, readErr := r.Read(buf[len(buf):size])
		buf = buf[:len(buf)+n]
		switch g, _, err := zmtp.ParseGreeting(buf); {
		case err != nil:
			return buf, g, protocolError("%w", err)
		case len(buf) == size:
			return buf, g, nil
		case readErr != nil:
			return buf, g, readErr
		}
	}
}

// oldTypes lists the socket types in the order of ZMTP 2.0's numbers.
var oldTypes = []string{"PAIR", "PUB", "SUB", "REQ", "REP", "DEALER", "ROUTER", "PULL", "PUSH", "XPUB", "XSUB"}

// old ends a handshake of ZMTP 2.0 (RFC 15), in which each side follows its
// version with a socket type and an identity frame. The frames that come after
// are those of 3.0.
func (h *handshake) old() error {
	h.Legacy = true
	ours := []byte{byte(slices.Index(oldTypes, h.Metadata.SocketType))}
	if _, err := h.conn.Write(zmtp.AppendMessage(ours, [][]byte{[]byte(h.Metadata.Identity)})); err != nil {
		return err
	}
	var head [3]byte // type, flags, size
	if _, err := io.ReadFull(h.conn, head[:]); err != nil {
		return err
	}
	if int(head[0]) >= len(oldTypes) || head[1] != 0 {
		return protocolError("a ZMTP 2.0 greeting ends with % x", head)
	}
	identity := make([]byte, head[2])
	_, err := io.ReadFull(h.conn, identity)
	h.Peer = zmtp.Metadata{SocketType: oldTypes[head[0]], Identity: string(identity)}
	return err
}
