package transporttest

import (
	"io"
	"os"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
)

// optionalChecks are about the methods that a connection may lack.
var optionalChecks = []check{
	{"CloseWrite ends one direction", fromEachEnd(closeWriteEndsOneDirection)},
	{"CloseWrite follows the data", fromEachEnd(closeWriteFollowsData)},
	{"SyscallConn carries the same bytes", fromEachEnd(descriptorCarriesSameBytes)},
	{"SyscallConn obeys deadlines", fromEachEnd(descriptorObeysDeadlines)},
}

func (t *trial) needCloseWrite(c duplex.Conn) {
	t.Helper()
	if !duplex.CanHalfClose(c) {
		t.Skip("the connection has no CloseWrite, so a socket's Shutdown waits for a second of silence")
	}
}

func closeWriteEndsOneDirection(t *trial, a, b duplex.Conn) {
	t.needCloseWrite(a)
	read := startBlocked(readByte(b))
	t.must("CloseWrite must succeed", a.CloseWrite)
	t.must("after CloseWrite, the peer's Read must return io.EOF", failsWith(io.EOF, read))
	t.must("after CloseWrite, Write must fail", fails(func() error { return write(a, frame("late")) }))
	t.must("CloseWrite must leave the other direction open", func() error { return carry(b, a, frame("still here")) })
}

func closeWriteFollowsData(t *trial, a, b duplex.Conn) {
	t.needCloseWrite(a)
	data := frame(noise()[:3<<20+1])
	send := func() error {
		if err := write(a, data); err != nil {
			return err
		}
		return a.CloseWrite()
	}
	echo := func() error {
		if _, err := io.Copy(struct{ io.Writer }{b}, struct{ io.Reader }{b}); err != nil {
			return err
		}
		return b.Close()
	}
	t.must("CloseWrite must lose nothing that is on its way, in either direction", func() error {
		return together(send, echo, func() error { return expect(a, data) })
	})
	t.must("after CloseWrite, Read must return io.EOF once the peer has closed", failsWith(io.EOF, readByte(a)))
}

// needDescriptor returns a way to read and write c past its Read and Write.
func (t *trial) needDescriptor(c duplex.Conn) (direct io.ReadWriter) {
	t.Helper()
	t.must("SyscallConn must succeed each time", func() (err error) {
		direct, err = directIO(c)
		return err
	})
	if direct == nil {
		t.Skip("the connection has TLS, or exposes no non-blocking stream socket of a Unix system, so a socket uses its Read and Write")
	}
	return direct
}

func descriptorCarriesSameBytes(t *trial, a, b duplex.Conn) {
	const rule = "a socket uses the descriptor of SyscallConn in place of Read and Write, so a connection " +
		"that changes or buffers bytes must not have that method (embed net.Conn, and not *net.TCPConn)"
	direct := t.needDescriptor(a)
	t.must(rule, func() error { return converse(direct, b) })

	// A socket reads the handshake with Read, and what follows from the descriptor.
	first, second := frame("first"), frame("second")
	t.must(rule, func() error {
		return together(func() error { return write(b, append(first, second...)) }, func() error { return expect(a, first) })
	})
	t.must(rule, func() error { return expect(direct, second) })
}

func descriptorObeysDeadlines(t *trial, a, b duplex.Conn) {
	direct := t.needDescriptor(a)
	read := startBlocked(readByte(direct))
	t.setDeadline(a.SetReadDeadline, longAgo)
	t.must("SetReadDeadline must interrupt a Read of SyscallConn", failsWith(os.ErrDeadlineExceeded, read))
	const rule = "a connection with SyscallConn must work again once its read deadline is lifted, and write meanwhile"
	t.must(rule, func() error { return carry(a, b, frame("meanwhile")) })
	t.setDeadline(a.SetReadDeadline, time.Time{})
	t.must(rule, func() error { return carry(b, direct, frame("again")) })
}
