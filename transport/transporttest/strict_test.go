package transporttest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"time"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/internal/zmtp"
)

// builtInChecks hold the built-in transports to more than Run asks of a user's: the
// exact errors of package net, buffers, and CloseWrite.
var builtInChecks = []check{
	{"Addr is canonical", func(t *trial) {
		l := t.listen()
		t.must("Addr must parse to itself", func() error { return same(l.at.Address, l.Addr().String()) })
	}},
	{"wildcard binds differ", func(t *trial) {
		first, second := t.listen(), t.listen()
		t.must("each must have an address of its own", fails(func() error { return same(first.at, second.at) }))
	}},
	{"a second bind fails", func(t *trial) {
		l, inUse := t.listen(), syscall.EADDRINUSE
		if runtime.GOOS == "windows" {
			inUse = 10048
		}
		t.must("the address must be in use", failsWith(inUse, func() error {
			_, err := t.transport.Listen(l.at)
			return err
		}))
		t.must("the first listener must stay", func() error {
			c, err := t.dial(t.Context(), l.at)
			if err != nil {
				return err
			}
			return c.Close()
		})
	}},
	{"a closed listener says so", func(t *trial) {
		l, err := t.transport.Listen(t.bind)
		t.must("Listen must succeed", func() error { return err })
		t.must("Close must succeed", l.Close)
		t.must("Accept must return no connection", func() error {
			c, _ := l.Accept()
			return same(nil, c)
		})
		t.must("a second Close must fail", failsWith(net.ErrClosed, l.Close))
	}},
	{"Close ends connections that wait for Accept", func(t *trial) {
		l := t.listen()
		waiting, err := t.dial(t.Context(), l.at)
		t.must("Dial must not wait for Accept", func() error { return err })
		t.closeAtEnd(waiting)
		t.closeListener(l)
		t.must("Read must fail", fails(readByte(waiting)))
	}},
	{"a cancelled Dial says so", func(t *trial) {
		l := t.listen()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		t.must("Dial must return the context's error", failsWith(context.Canceled, func() error {
			_, err := t.dial(ctx, l.at)
			return err
		}))
	}},
	{"connections have addresses", fromEachEnd(func(t *trial, a, b duplex.Conn) {
		t.must("both ends must name one network", func() error { return same(a.RemoteAddr().Network(), b.LocalAddr().Network()) })
		_, isTCPAddr := a.RemoteAddr().(*net.TCPAddr)
		t.must("over TCP the address must be a *net.TCPAddr", func() error { return same(schemename.UsesTCP(t.bind.Scheme), isTCPAddr) })
	})},
	{"the peer's Close is the end of input even if it crosses CloseWrite", fromEachEnd(func(t *trial, a, b duplex.Conn) {
		t.must("there must be a CloseWrite", func() error { return same(true, duplex.CanHalfClose(a)) })
		last := frame("last words")
		t.must("each call must succeed", func() error { return errors.Join(write(b, last), a.CloseWrite(), b.Close(), expect(a, last)) })
		t.must("Read must return io.EOF", failsWith(io.EOF, readByte(a)))
	})},
	{"a closed connection says so", fromEachEnd(func(t *trial, a, b duplex.Conn) {
		w, read := t.startBlockedWrite(a, b), startBlocked(readByte(a))
		t.close(a)
		t.must("a blocked Write must say so", failsWith(net.ErrClosed, w.wait))
		t.must("a blocked Read must say so", failsWith(net.ErrClosed, read))
		t.must("SetDeadline must say so", failsWith(net.ErrClosed, func() error { return a.SetDeadline(longAgo) }))
		t.must("CloseWrite must say so", failsWith(net.ErrClosed, a.CloseWrite))
		t.must("a second Close must say so", failsWith(net.ErrClosed, a.Close))
	})},
	{"the peer's Close is not taken for ours", fromEachEnd(func(t *trial, a, b duplex.Conn) {
		w := t.startBlockedWrite(a, b)
		t.close(b)
		t.must("Write must fail", fails(w.wait))
		t.must("its error must not be net.ErrClosed", fails(failsWith(net.ErrClosed, w.wait)))
	})},
	{"an interrupted Write counts exactly", fromEachEnd(func(t *trial, a, b duplex.Conn) {
		t.interruptWrite(a, b)
		t.close(a)
		t.must("nothing more must arrive", fails(readByte(b)))
	})},
	{"concurrent Writes do not mix", fromEachEnd(func(t *trial, a, b duplex.Conn) {
		const writers, size = 4, 1 << 20
		steps := []func() error{func() error {
			got := make([]byte, zmtp.FrameSize(size))
			for range writers {
				if _, err := io.ReadFull(b, got); err != nil {
					return err
				}
				if err := same(size, bytes.Count(got[zmtp.MaxHeaderSize:], got[len(got)-1:])); err != nil {
					return err
				}
			}
			return nil
		}}
		for i := range byte(writers) {
			steps = append(steps, func() error { return write(a, frame(bytes.Repeat([]byte{i}, size))) })
		}
		t.must("each frame must arrive whole", func() error { return together(steps...) })
	})},
}

// outlivesDeadlines holds for the built-in connections with neither TLS nor WebSocket.
func outlivesDeadlines(t *trial, a, b duplex.Conn) {
	for _, after := range []time.Duration{-time.Hour, 5 * time.Millisecond} {
		read := startBlocked(readByte(a))
		t.setDeadline(a.SetReadDeadline, time.Now().Add(after))
		t.must("Read must be interrupted", failsWith(os.ErrDeadlineExceeded, read))
		t.must("Write must work meanwhile", func() error { return carry(a, b, frame("meanwhile")) })
		t.setDeadline(a.SetReadDeadline, time.Time{})
		t.must("Read must work again", func() error { return carry(b, a, frame("again")) })
	}
	t.interruptWrite(a, b)
	t.setDeadline(a.SetWriteDeadline, time.Time{})
	t.must("Write must work again", func() error { return carry(a, b, frame("again")) })
}

// startBlockedWrite is startStuckWrite for a check that fails if the Write does not block.
func (t *trial) startBlockedWrite(from, to duplex.Conn) *stuckWrite {
	if runtime.GOOS == "windows" {
		t.Skip("Windows takes a single write of any size without blocking")
	}
	return t.startStuckWrite(from, to)
}

// interruptWrite interrupts a Write, and reads all that it has counted.
func (t *trial) interruptWrite(from, to duplex.Conn) {
	w := t.startBlockedWrite(from, to)
	t.setDeadline(from.SetWriteDeadline, longAgo)
	t.must("Write must be interrupted", failsWith(os.ErrDeadlineExceeded, w.wait))
	t.must("all that Write counted must arrive", func() error { return expect(to, noise()[1:w.count]) })
}

func same[T comparable](want, got T) error {
	if want != got {
		return fmt.Errorf("got %v, want %v", got, want)
	}
	return nil
}
