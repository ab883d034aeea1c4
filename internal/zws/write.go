package zws

import (
	"sync"

	"github.com/skeinmq/skein/internal/websocket"
	"github.com/skeinmq/skein/internal/zmtp"
)

// chunkSize is how much one system call may write.
const chunkSize = 128 << 10

// A chunk has room for the header and flags with which encode may pass its limit.
type chunk = [chunkSize + websocket.MaxHeaderSize + 1]byte

var chunks = sync.Pool{New: func() any { return new(chunk) }}

// A writer turns a ZMTP stream into WebSocket messages.
type writer struct {
	ws       *websocket.Conn
	encoder  encoder
	greeting int    // bytes of it still to discard
	identity []byte // the frame that is yet to replace READY in the bare subprotocol
	first    []byte // what has come of the frame that may be that READY
}

func newWriter(ws *websocket.Conn, o *Options) writer {
	w := writer{ws: ws, encoder: encoder{Encoder: ws.NewEncoder()}, greeting: zmtp.GreetingSize}
	if ws.Subprotocol() == bareProtocol {
		w.identity = zmtp.AppendMessage(nil, [][]byte{[]byte(o.Identity)})
	}
	return w
}

func (w *writer) write(p []byte) (int, error) {
	discarded := min(len(p), w.greeting)
	w.greeting -= discarded
	if w.identity != nil {
		return len(p), w.sendFirst(p[discarded:])
	}
	n, err := w.send(p[discarded:])
	return discarded + n, err
}

// sendFirst holds back the first frame until it is whole, and sends the
// identity instead if it is READY.
func (w *writer) sendFirst(p []byte) error {
	w.first = append(w.first, p...)
	_, size, headSize := zmtp.ParseHeader(w.first)
	if headSize == 0 || uint64(len(w.first)-headSize) < size {
		return nil
	}
	stream := w.first
	flags, body, end := zmtp.NextFrame(stream)
	if name, _, _ := zmtp.ParseCommand(body); flags&zmtp.Command != 0 && string(name) == zmtp.Ready {
		stream = append(w.identity, stream[end:]...)
	}
	w.identity, w.first = nil, nil
	_, err := w.send(stream)
	return err
}

// send encodes and writes p, and returns how much of it the peer may receive.
func (w *writer) send(p []byte) (n int, err error) {
	buf := chunks.Get().(*chunk)
	defer chunks.Put(buf)
	for n < len(p) {
		before := w.encoder
		encoded, taken := w.encoder.encode(buf[:0], p[n:], chunkSize)
		if written, err := w.ws.WriteFrames(encoded, &w.encoder.Encoder); err != nil {
			// Count only what was written. The socket can send uncounted messages to
			// another peer, so to count the whole chunk would lose them.
			_, taken = before.encode(buf[:0], p[n:n+taken], written)
			return n + taken, err
		}
		n += taken
	}
	return n, nil
}

// An encoder turns a stream of ZMTP frames, cut anywhere, into one WebSocket message for
// each. A copy of it resumes from the same place.
type encoder struct {
	websocket.Encoder
	head [zmtp.MaxHeaderSize]byte // a ZMTP header that was cut short
	have int
}

// encode appends the encoding of p[:n] to dst. It stops once dst has limit
// bytes, which it passes by no more than a header and the flags.
func (e *encoder) encode(dst, p []byte, limit int) (_ []byte, n int) {
	for n < len(p) && len(dst) < limit {
		if e.Left() > 0 {
			size := int(min(e.Left(), uint64(min(len(p)-n, limit-len(dst)))))
			dst = e.AppendPayload(dst, p[n:n+size])
			n += size
			continue
		}
		copied := copy(e.head[e.have:], p[n:])
		zmtpFlags, size, headSize := zmtp.ParseHeader(e.head[:e.have+copied])
		if headSize == 0 {
			e.have += copied
			return dst, len(p)
		}
		n += headSize - e.have
		e.have = 0
		flags := zmtpFlags & zmtp.More
		if zmtpFlags&zmtp.Command != 0 {
			flags |= flagCommand
		}
		dst = e.AppendPayload(e.AppendHeader(dst, websocket.Binary, 1+size), []byte{flags})
	}
	return dst, n
}
