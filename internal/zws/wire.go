package zws

import (
	"bufio"
	"errors"
	"io"
	"net"
)

// wireBuffer is how much one system call may read.
const wireBuffer = 32 << 10

// errHungUp stands for io.EOF beneath package websocket, which would take that
// for the end of a message and so pass a truncated one as whole.
var errHungUp = errors.New("the peer hung up")

// A wire is the connection as package websocket sees it. It hands over one
// frame at a time, and so knows what that package does not tell: how long the
// current frame is, and whether the next can be had without waiting.
type wire struct {
	buf   *bufio.Reader
	frame wsHeader // of the frame being handed over
	left  int64    // bytes of that frame still to hand over
	err   error    // from the stream beneath
}

// open starts to read from src on behalf of r.
func (w *wire) open(src io.Reader, r *wsReader) {
	w.buf = bufio.NewReaderSize(readerFunc(func(p []byte) (n int, err error) {
		if n, w.err = src.Read(p); n > 0 && w.left > 0 {
			r.hear(false)
		}
		return n, w.err
	}), wireBuffer)
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (w *wire) Read(p []byte) (int, error) {
	for need := 2; w.left == 0; need = w.frame.size {
		b, err := w.buf.Peek(need)
		if err != nil {
			return 0, hideEOF(err)
		}
		if w.frame = peekHeader(b); w.frame.size <= len(b) {
			w.left = int64(w.frame.size) + w.frame.payload
		}
	}
	n, err := w.buf.Read(p[:min(int64(len(p)), w.left)])
	w.left -= int64(n)
	if n > 0 {
		return n, nil // an error that came with them will come again
	}
	return 0, hideEOF(err)
}

func hideEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return errHungUp
	}
	return err
}

// messageWaits reports whether the next frame is a whole message that has arrived.
func (w *wire) messageWaits() bool {
	b, _ := w.buf.Peek(w.buf.Buffered()) // cannot fail
	h := peekHeader(b)
	return h.first == wsFinal|wsBinary && int64(h.size)+h.payload <= int64(len(b))
}

// Write and Close do nothing: both are for wsConn to decide.
func (*wire) Write(p []byte) (int, error) { return len(p), nil }
func (*wire) Close() error                { return nil }

// wireConn is a wire where a net.Conn is needed.
type wireConn struct {
	net.Conn
	wire *wire
}

func (c wireConn) Read(p []byte) (int, error)  { return c.wire.Read(p) }
func (c wireConn) Write(p []byte) (int, error) { return c.wire.Write(p) }
func (c wireConn) Close() error                { return c.wire.Close() }
