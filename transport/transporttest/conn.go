package transporttest

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
)

// connChecks are about what every connection must do.
var connChecks = []check{
	{"large data goes both ways at once", largeDataGoesBothWays},
	{"what was written before Close arrives", fromEachEnd(dataOutlivesClose)},
	{"Close interrupts Read", fromEachEnd(closeInterruptsRead)},
	{"Close interrupts Write", fromEachEnd(closeInterruptsWrite)},
	{"the peer's Close interrupts Write", fromEachEnd(peersCloseInterruptsWrite)},
	{"a deadline interrupts Read", deadlineInterruptsRead},
	{"a deadline interrupts Write", deadlineInterruptsWrite},
}

// longAgo is the deadline with which a socket interrupts a connection.
var longAgo = time.Unix(1, 0)

func (t *trial) close(c duplex.Conn) {
	t.Helper()
	t.must("a connection's Close must succeed, and wait for neither a Read, a Write nor the peer", c.Close)
}

func (t *trial) setDeadline(set func(time.Time) error, deadline time.Time) {
	t.Helper()
	t.must("setting a deadline must succeed, and not wait for a Read or a Write", func() error { return set(deadline) })
}

func largeDataGoesBothWays(t *trial) {
	a, b := t.connect(t.listen())
	const size = 3<<20 + 1
	there, back := frame(noise()[:size]), frame(noise()[size:2*size])
	t.must(streamRule+", and Write must not keep its argument", func() error {
		return together(
			func() error { return writeInPieces(a, there) },
			func() error { return writeInPieces(b, back) },
			func() error { return expect(b, there) },
			func() error { return expect(a, back) },
		)
	})
}

func dataOutlivesClose(t *trial, a, b duplex.Conn) {
	last := frame("last words")
	closing := startBlocked(func() error {
		if err := write(a, last); err != nil {
			return err
		}
		return a.Close()
	})
	t.must("what was written before Close must reach the peer", func() error {
		return together(closing, func() error { return expect(b, last) })
	})
	t.must("after Close, the peer's Read must return io.EOF", failsWith(io.EOF, readByte(b)))
}

func closeInterruptsRead(t *trial, a, _ duplex.Conn) {
	read := startBlocked(readByte(a))
	t.close(a)
	t.must("Close must make a blocked Read fail", fails(read))
}

func closeInterruptsWrite(t *trial, a, b duplex.Conn) {
	w := t.startStuckWrite(a, b)
	t.close(a)
	_ = w.mustEnd("Close must make a blocked Write fail")
}

func peersCloseInterruptsWrite(t *trial, a, b duplex.Conn) {
	w := t.startStuckWrite(a, b)
	t.close(b)
	_ = w.mustEnd("a blocked Write must fail once the peer has closed the connection")
}

// Each deadline has a connection of its own, since one with TLS does not recover.
func deadlineInterruptsRead(t *trial) {
	l := t.listen()
	for _, how := range []struct {
		method string
		set    func(duplex.Conn, time.Time) error
		after  time.Duration
	}{
		{"SetDeadline", duplex.Conn.SetDeadline, -time.Hour},
		{"SetReadDeadline", duplex.Conn.SetReadDeadline, -time.Hour},
		{"SetReadDeadline", duplex.Conn.SetReadDeadline, 5 * time.Millisecond},
	} {
		t.fromEachEndOf(l, func(t *trial, a, _ duplex.Conn) {
			read := startBlocked(readByte(a))
			t.setDeadline(func(deadline time.Time) error { return how.set(a, deadline) }, time.Now().Add(how.after))
			t.must(how.method+" must interrupt a Read that is already blocked, with an error that wraps os.ErrDeadlineExceeded", failsWith(os.ErrDeadlineExceeded, read))
		})
	}
}

func deadlineInterruptsWrite(t *trial) {
	l := t.listen()
	for _, how := range []struct {
		method string
		set    func(duplex.Conn, time.Time) error
	}{
		{"SetDeadline", duplex.Conn.SetDeadline},
		{"SetWriteDeadline", duplex.Conn.SetWriteDeadline},
	} {
		t.fromEachEndOf(l, func(t *trial, a, b duplex.Conn) {
			rule := how.method + " must interrupt a Write that is already blocked, with an error that wraps os.ErrDeadlineExceeded"
			w := t.startStuckWrite(a, b)
			t.setDeadline(func(deadline time.Time) error { return how.set(a, deadline) }, longAgo)
			err := w.mustEnd(rule)
			t.must(rule, failsWith(os.ErrDeadlineExceeded, func() error { return err }))

			t.close(a)
			t.must("a Write that fails must count every byte that the peer may receive, or a socket sends messages twice", func() error {
				rest, _ := io.Copy(io.Discard, b) // the stream ends in mid-frame, so any error will do
				if received := 1 + int(rest); received > w.count {
					return fmt.Errorf("it returned %d, and the peer received %d", w.count, received)
				}
				return nil
			})
		})
	}
}
