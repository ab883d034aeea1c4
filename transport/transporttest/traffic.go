package transporttest

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/zmtp"
)

// All that the checks send is ZMTP, since a transport such as WebSocket translates it.

const streamRule = "what one end writes must reach the other, unchanged, in order and with no flush"

// overflow is more than a connection's buffers should hold.
const overflow = 24 << 20

// noise is one frame of overflow random bytes.
var noise = sync.OnceValue(func() []byte {
	body := make([]byte, overflow)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	return frame(body)
})

func frame[T string | []byte](body T) []byte { return zmtp.AppendMessage(nil, [][]byte{[]byte(body)}) }

// greet begins a connection as a socket does.
func greet(c duplex.Conn) error {
	if err := c.SetDeadline(time.Time{}); err != nil {
		return fmt.Errorf("a socket needs deadlines, and SetDeadline failed: %w", err)
	}
	return duplex.Handshake(c, func() error {
		greeting := zmtp.Greeting{Mechanism: "NULL"}.Append(nil)
		if err := write(c, greeting); err != nil {
			return err
		}
		// WebSocket makes up the peer's greeting, so it need not equal ours.
		if _, err := io.ReadFull(c, greeting); err != nil {
			return fmt.Errorf("reading the first %d bytes: %w", len(greeting), err)
		}
		_, _, err := zmtp.ParseGreeting(greeting)
		return err
	})
}

func write(w io.Writer, p []byte) error {
	switch n, err := w.Write(p); {
	case err != nil:
		return fmt.Errorf("writing %d bytes: %w", len(p), err)
	case n != len(p):
		return fmt.Errorf("a Write of %d bytes returned %d, and no error", len(p), n)
	}
	return nil
}

// writeInPieces writes p in pieces of many sizes. It reuses its buffer, as a socket does.
func writeInPieces(w io.Writer, p []byte) error {
	var piece []byte
	for size := 1; len(p) > 0; size = 3*size + 1 {
		piece = append(piece[:0], p[:min(size, len(p))]...)
		if err := write(w, piece); err != nil {
			return err
		}
		p = p[len(piece):]
		clear(piece)
	}
	return nil
}

// expect reads want from r, and no more.
func expect(r io.Reader, want []byte) error {
	buf := make([]byte, min(len(want), 50_000))
	for done := 0; done < len(want); {
		n, err := r.Read(buf[:min(len(buf), len(want)-done)])
		if !bytes.Equal(buf[:n], want[done:done+n]) {
			return fmt.Errorf("the %d bytes read at offset %d differ from those written", n, done)
		}
		done += n
		if err != nil && done < len(want) {
			return fmt.Errorf("after %d of %d bytes, Read failed: %w", done, len(want), err)
		}
	}
	return nil
}

// readByte waits for a byte that is not expected to come, and returns the error.
func readByte(r io.Reader) func() error {
	return func() error {
		_, err := io.ReadFull(r, make([]byte, 1))
		return err
	}
}

// carry sends p. It reads meanwhile, since a connection needs no buffer.
func carry(from io.Writer, to io.Reader, p []byte) error {
	return together(func() error { return write(from, p) }, func() error { return expect(to, p) })
}

// converse sends a small frame from a to b, and then one back.
func converse(a, b io.ReadWriter) error {
	if err := carry(a, b, frame("hello")); err != nil {
		return err
	}
	return carry(b, a, frame("welcome"))
}

// A stuckWrite is a Write of noise, of which the peer has read only the first byte.
type stuckWrite struct {
	t     *trial
	wait  func() error
	count int // what Write returned, once wait has
}

func (t *trial) startStuckWrite(from, to duplex.Conn) *stuckWrite {
	t.Helper()
	w, p := &stuckWrite{t: t}, noise()
	w.wait = start(func() (err error) {
		w.count, err = from.Write(p)
		return err
	})
	t.must(streamRule, func() error { return expect(to, p[:1]) })
	pause()
	return w
}

// mustEnd waits for the Write, and returns its error. It skips the check if the Write
// never blocked, as on Windows, which takes a single write of any size.
func (w *stuckWrite) mustEnd(rule string) (err error) {
	w.t.Helper()
	w.t.must(rule, func() error {
		if err = w.wait(); err == nil && w.count != len(noise()) {
			return fmt.Errorf("a Write of %d bytes returned %d, and no error", len(noise()), w.count)
		}
		return nil
	})
	if err == nil {
		w.t.Skip("a Write of 24 MiB did not block, although the peer was not reading")
	}
	return err
}
