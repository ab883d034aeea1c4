package engine

import (
	"errors"
	"time"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// maxPongs bounds the bytes of PONGs that wait for a peer. Any one of them is
// all the answer that a flood of PINGs needs.
const maxPongs = 1 << 10

// A scanner checks a connection's bytes against the protocol and the limits,
// and takes the commands out of them. What it passes is whole messages, which
// the rest of the engine can walk without checking.
type scanner struct {
	cfg *socket.Config
	// subscriptions makes SUBSCRIBE and CANCEL commands into messages, so that
	// a publisher sees one form, in order.
	subscriptions bool

	// Of the unfinished message:
	kept    int // the encoded bytes of its finished frames
	frames  int // their number
	payload int // the size of their bodies
	need    int // the bytes that it takes to finish one more frame, if known

	// What the commands asked, until the peer acts on it:
	pongs []byte
	ttl   time.Duration // of a PING that nothing has followed
}

// scan goes through data, which starts with the unfinished message, and closes
// the gaps that commands leave. It returns what is left of data, of which the
// first end bytes are msgs whole messages, and the rest the new unfinished one.
func (sc *scanner) scan(data []byte) (left []byte, end, msgs int, err error) {
	r, w := sc.kept, sc.kept // where frames are read, and where they belong
	frames, payload, maxSize := sc.frames, sc.payload, sc.cfg.MaxMessageSize
	sc.need = 0
	for {
		flags, size, head := zmtp.ParseHeader(data[r:])
		if head == 0 {
			break
		}
		command := flags&zmtp.Command != 0
		if command && size > zmtp.MaxCommandSize {
			err = commandTooLarge(size)
			break
		}
		if !command && (size > uint64(maxSize-payload) || frames == sc.cfg.MaxFrames) {
			err = tooLarge(sc.cfg, max(size, size+uint64(payload)), frames+1)
			break
		}
		next := r + head + int(size)
		if next > len(data) {
			sc.need = w - end + head + int(size)
			break
		}
		sc.ttl = 0

		if command {
			var n int
			if n, err = sc.command(data[w:w], data[r+head:next], frames > 0); err != nil {
				break
			}
			if r, w = next, w+n; n > 0 {
				end, msgs = w, msgs+1
			}
			continue
		}
		if w != r {
			copy(data[w:], data[r:next])
		}
		r, w = next, w+next-r
		if flags&zmtp.More != 0 {
			frames, payload = frames+1, payload+int(size)
		} else {
			frames, payload, end, msgs = 0, 0, w, msgs+1
		}
	}
	sc.kept, sc.frames, sc.payload = w-end, frames, payload
	if w != r {
		data = append(data[:w], data[r:]...)
	}
	return data, end, msgs, err
}

// command acts on one command. If that makes a message, it appends it to dst,
// which lies at or before the command in the same memory, and returns its size.
func (sc *scanner) command(dst, body []byte, midMessage bool) (int, error) {
	name, data, err := zmtp.ParseCommand(body)
	if err != nil {
		return 0, protocolError(err)
	}
	switch string(name) {
	case zmtp.Ping:
		ttl, context, err := zmtp.ParsePing(data)
		if err != nil {
			return 0, protocolError(err)
		}
		if sc.ttl = ttl; len(sc.pongs) < maxPongs {
			sc.pongs = zmtp.AppendCommand(sc.pongs, zmtp.Pong, context)
		}
	case zmtp.Subscribe, zmtp.Cancel:
		if !sc.subscriptions {
			break
		}
		if midMessage {
			return 0, protocolError(errors.New("a subscription came in the middle of a message"))
		}
		first := byte(zmtp.CancelByte)
		if string(name) == zmtp.Subscribe {
			first = zmtp.SubscribeByte
		}
		return len(append(append(zmtp.AppendHeader(dst, 0, 1+len(data)), first), data...)), nil
	case zmtp.Error:
		return 0, finalError{zmtp.ParseError(data)}
	}
	return 0, nil
}
