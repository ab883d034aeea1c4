package zws

import (
	"io"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/zmtp"
)

// chunkSize is how much one system call may write.
const chunkSize = 128 << 10

// A chunk has room for the header and flags with which encode may pass its limit.
type chunk = [chunkSize + wsMaxHeader + 1]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// normalClosure is status 1000, as a close frame carries it.
var normalClosure = []byte{0x03, 0xE8}

// A wsWriter turns a ZMTP stream into WebSocket messages.
type wsWriter struct {
	mu       sync.Mutex // held while writing
	dst      io.Writer
	encoder  wsEncoder
	greeting int    // bytes of it still to swallow
	identity []byte // the frame that is yet to replace READY in the bare subprotocol
	first    []byte // what has come of the frame that may be that READY
	err      error
	finished atomic.Bool // the close frame is at least on its way

	debtsMu sync.Mutex
	debts   debts
}

// debts are the control frames that wait for a gap between messages.
type debts struct {
	ping, pong bool
	payload    []byte // of the latest ping, the only one that needs an answer
	scheduled  bool   // a goroutine is on its way to pay them
}

func (w *wsWriter) begin(dst io.Writer, o *Options, client, bare bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dst, w.encoder.masked, w.greeting = dst, client, zmtp.GreetingSize
	if bare {
		w.identity = zmtp.AppendMessage(nil, [][]byte{[]byte(o.Identity)})
	}
}

func (w *wsWriter) write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err != nil {
		return 0, w.err
	}
	w.pay()
	n := min(len(p), w.greeting)
	w.greeting -= n
	if w.identity != nil {
		w.sendFirst(p[n:])
		return len(p), w.err
	}
	if n += w.send(p[n:]); w.err != nil {
		return n, w.err
	}
	w.pay() // its error is for the next write
	return n, nil
}

// sendFirst holds back the first frame until it is whole, and sends the
// identity instead if it is READY.
func (w *wsWriter) sendFirst(p []byte) {
	w.first = append(w.first, p...)
	_, size, headSize := zmtp.ParseHeader(w.first)
	if headSize == 0 || uint64(len(w.first)-headSize) < size {
		return
	}
	stream := w.first
	flags, body, end := zmtp.NextFrame(stream)
	if name, _, _ := zmtp.ParseCommand(body); flags&zmtp.Command != 0 && string(name) == zmtp.Ready {
		stream = append(w.identity, stream[end:]...)
	}
	w.identity, w.first = nil, nil
	w.send(stream)
}

// send encodes and writes p, and returns how much of it the peer may receive.
func (w *wsWriter) send(p []byte) (n int) {
	buf := chunks.Get().(*chunk)
	defer chunks.Put(buf)
	for n < len(p) && w.err == nil {
		before := w.encoder
		encoded, taken := w.encoder.encode(buf[:0], p[n:], chunkSize)
		var written int
		if written, w.err = w.dst.Write(encoded); w.err != nil {
			// To count the whole chunk would lose messages that can be sent elsewhere.
			_, taken = before.encode(buf[:0], p[n:n+taken], written)
		}
		n += taken
	}
	return n
}

// owe notes a control frame to send, and does not block.
func (w *wsWriter) owe(note func(*debts)) {
	w.debtsMu.Lock()
	defer w.debtsMu.Unlock()
	note(&w.debts)
	if w.debts.scheduled {
		return
	}
	w.debts.scheduled = true
	go func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.debtsMu.Lock()
		w.debts.scheduled = false
		w.debtsMu.Unlock()
		w.pay()
	}()
}

// pay writes the control frames that are owed. In the middle of a message it
// cannot, and leaves them to the write that ends it.
func (w *wsWriter) pay() {
	if w.dst == nil || w.err != nil || w.encoder.left > 0 {
		return
	}
	var frames []byte
	w.debtsMu.Lock()
	if w.debts.pong {
		frames = w.encoder.appendControl(frames, wsPong, w.debts.payload)
	}
	if w.debts.ping {
		frames = w.encoder.appendControl(frames, wsPing, nil)
	}
	w.debts.ping, w.debts.pong = false, false
	w.debtsMu.Unlock()
	if frames != nil {
		_, w.err = w.dst.Write(frames)
	}
}

func (w *wsWriter) finish() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.finished.Load() {
		return nil
	}
	return w.sendClose()
}

// sendClose ends writing, pongs included: the peer reads no further, and what
// it leaves unread would turn its own close into a reset.
func (w *wsWriter) sendClose() error {
	switch {
	case w.err != nil:
		return w.err
	case w.encoder.left > 0:
		return io.ErrShortWrite
	}
	w.finished.Store(true)
	w.err = io.ErrClosedPipe
	_, err := w.dst.Write(w.encoder.appendControl(nil, wsClose, normalClosure))
	return err
}
