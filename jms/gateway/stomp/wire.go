package stomp

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"net"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms/gateway/internal/frame"
)

// A wire is a connection that carries frames: one goroutine reads, and any write.
type wire struct {
	frame.Reader
	raw *frame.Conn

	mu     sync.Mutex
	out    io.Writer
	broken error // why nothing more may be written
}

func newWire(conn net.Conn, maxSize int) *wire {
	w := &wire{raw: &frame.Conn{Conn: conn}, Reader: frame.Reader{Version: frame.V10, MaxSize: maxSize}}
	w.use(w.raw)
	return w
}

// use has the frames go through a layer above the last, before any is written.
func (w *wire) use(layer io.ReadWriter) { w.In, w.out = bufio.NewReader(layer), layer }

// secure runs a TLS handshake.
func (w *wire) secure(ctx context.Context, conn *tls.Conn) error {
	w.use(conn)
	return conn.HandshakeContext(ctx)
}

func (w *wire) send(f *frame.Frame) error {
	data, err := f.Encode(w.Version)
	if err != nil {
		return err
	}
	return w.write(data)
}

func (w *wire) write(data []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.broken == nil {
		_, w.broken = w.out.Write(data)
	}
	return w.broken
}

// finish writes a last frame, if there is one, and tells the peer that no more
// will come. It takes no longer than farewell, even if another write is stuck.
func (w *wire) finish(last *frame.Frame) {
	defer time.AfterFunc(farewell, func() { _ = w.raw.Close() }).Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	if last != nil && w.broken == nil {
		if data, err := last.Encode(w.Version); err == nil {
			_, _ = w.out.Write(data) // there is nobody left to tell
		}
	}
	w.broken = net.ErrClosed
	_ = closeWrite(w.out)
}

// closeWrite half-closes a layer of a wire, if it can be.
func closeWrite(layer io.Writer) error {
	if raw, ok := layer.(*frame.Conn); ok {
		layer = raw.Conn
	}
	if half, ok := layer.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

// farewell is how long a peer has to take the last frame.
const farewell = time.Second
