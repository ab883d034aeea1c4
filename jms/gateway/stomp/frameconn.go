package stomp

import (
	"bufio"
	"io"
	"net"
	"sync"

	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

// A frameConn is a connection that carries frames. One goroutine reads from it, and any
// goroutine may write.
type frameConn struct {
	frame.Reader
	raw *server.TimeoutConn

	mu     sync.Mutex
	out    io.Writer
	broken error // why nothing more may be written
}

func newFrameConn(raw *server.TimeoutConn, maxSize int) *frameConn {
	l := &frameConn{raw: raw, Reader: frame.Reader{Version: frame.V10, MaxSize: maxSize}}
	l.use(l.raw)
	return l
}

// use makes the frames go through a new layer, such as TLS or WebSocket, on top of the current
// one. It must be called before any frame is written.
func (l *frameConn) use(layer io.ReadWriter) { l.In, l.out = bufio.NewReader(layer), layer }

func (l *frameConn) send(f *frame.Frame) error {
	data, err := f.Encode(l.Version)
	if err != nil {
		return err
	}
	return l.write(data)
}

func (l *frameConn) write(data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.broken == nil {
		_, l.broken = l.out.Write(data)
	}
	return l.broken
}

// finish writes a last frame, if there is one, and tells the peer that no more
// will come. It takes no longer than server.Farewell, even if another write is stuck.
func (l *frameConn) finish(last *frame.Frame) {
	defer l.raw.CloseSoon().Stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	if last != nil && l.broken == nil {
		if data, err := last.Encode(l.Version); err == nil {
			_, _ = l.out.Write(data) // there is nobody left to tell
		}
	}
	l.broken = net.ErrClosed
	_ = server.CloseWrite(l.out)
}
