package stomp

import (
	"bufio"
	"io"
	"net"
	"sync"

	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

// A wire is a connection that carries frames: one goroutine reads, and any write.
type wire struct {
	frame.Reader
	raw *server.Patient

	mu     sync.Mutex
	out    io.Writer
	broken error // why nothing more may be written
}

func newWire(raw *server.Patient, maxSize int) *wire {
	w := &wire{raw: raw, Reader: frame.Reader{Version: frame.V10, MaxSize: maxSize}}
	w.use(w.raw)
	return w
}

// use has the frames go through a layer above the last, before any is written.
func (w *wire) use(layer io.ReadWriter) { w.In, w.out = bufio.NewReader(layer), layer }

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
// will come. It takes no longer than server.Farewell, even if another write is stuck.
func (w *wire) finish(last *frame.Frame) {
	defer w.raw.CloseSoon().Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	if last != nil && w.broken == nil {
		if data, err := last.Encode(w.Version); err == nil {
			_, _ = w.out.Write(data) // there is nobody left to tell
		}
	}
	w.broken = net.ErrClosed
	_ = server.CloseWrite(w.out)
}
