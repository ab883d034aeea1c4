package engine

import (
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// maxPongs bounds the bytes of PONGs that wait for a peer. One PONG is enough to answer a
// flood of PINGs.
const maxPongs = 1 << 10

// A scanner checks a connection's bytes against the protocol and the limits, and takes the
// commands out of them. It passes on only whole messages, which the rest of the engine can
// walk without checking.
type scanner struct {
	cfg *socket.Config
	// subscriptions makes SUBSCRIBE and CANCEL commands into messages, so that
	// a publisher sees one form, in order.
	subscriptions bool

	// These fields describe the unfinished message.
	kept    int  // how many bytes at the start of the data have been scanned
	frames  int  // its frames so far, with the one in progress
	payload int  // the size of their bodies
	missing int  // the bytes still to come of the frame in progress
	more    bool // that frame is not the last

	// These fields hold what commands have asked for, until the peer acts on it.
	pongs []byte
	ttl   time.Duration // of a PING that nothing has followed
}

// scan goes through data, which starts with the unfinished message or its latest segment. It
// removes the commands, closes the gaps, and returns what is left. The first end bytes of the
// result complete msgs messages. The remaining bytes belong to the new unfinished message.
func (sc *scanner) scan(data []byte) (left []byte, end, msgs int, err error) {
	r := min(sc.kept+sc.missing, len(data)) // where frames are read
	w := r                                  // where they are moved to
	if sc.missing > 0 {
		sc.missing -= r - sc.kept
		if sc.missing == 0 && !sc.more {
			sc.frames, sc.payload, end, msgs = 0, 0, r, 1
		}
	}
	frames, payload, maxSize := sc.frames, sc.payload, sc.cfg.MaxMessageSize
	for {
		if from := r; r == w && frames == 0 && maxSize > 0xFF {
			// A short message of one frame needs only the check that it is whole.
			for r+1 < len(data) && data[r] == 0 && r+2+int(data[r+1]) <= len(data) {
				r += 2 + int(data[r+1])
				msgs++
			}
			if r > from {
				w, end, sc.ttl = r, r, 0
			}
		}
		flags, size, head := zmtp.ParseHeader(data[r:])
		if head == 0 {
			break
		}
		sc.ttl = 0
		if flags&zmtp.Command != 0 {
			var used, made int
			if used, made, err = sc.command(data[w:w], data[r:], frames > 0); used == 0 {
				break
			}
			r, w = r+used, w+made
			if made > 0 {
				end, msgs = w, msgs+1
			}
			continue
		}
		if size > uint64(maxSize-payload) || frames == sc.cfg.MaxFrames {
			err = tooLarge(sc.cfg, max(size, size+uint64(payload)), frames+1)
			break
		}

		next := r + head + int(size)
		if next > len(data) {
			sc.missing, sc.more, next = next-len(data), flags&zmtp.More != 0, len(data)
			flags = zmtp.More // so far, the message goes on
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

// command acts on the command frame at the start of data. It returns the frame's size as used,
// or 0 if the frame is unfinished or wrong. If the command becomes a message, that message has
// made bytes, and is appended to dst, which lies at or before data in the same memory.
func (sc *scanner) command(dst, data []byte, midMessage bool) (used, made int, err error) {
	_, size, head := zmtp.ParseHeader(data)
	if err := mechanism.CheckCommandSize(size); err != nil {
		return 0, 0, err
	}
	used = head + int(size)
	if used > len(data) {
		return 0, 0, nil
	}
	if made, err = sc.handleCommand(dst, data[head:used], midMessage); err != nil {
		return 0, 0, err
	}
	return used, made, nil
}

func (sc *scanner) handleCommand(dst, body []byte, midMessage bool) (made int, err error) {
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
		sc.ttl = ttl
		if len(sc.pongs) < maxPongs {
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
		return 0, fmt.Errorf("%w by the peer, which says %+q", socket.ErrRejected, zmtp.ParseError(data))
	}
	return 0, nil
}

func protocolError(err error) error { return fmt.Errorf("%w: %w", socket.ErrProtocol, err) }
