package zws

import (
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/skeinmq/skein/internal/websocket"
	"github.com/skeinmq/skein/internal/zmtp"
)

const defaultMaxFrameSize = 64 << 20

// A reader turns WebSocket messages into a ZMTP stream. A ZMTP frame starts
// with its length, so a fragmented message must be gathered first. Any other
// is passed on as it arrives.
type reader struct {
	ws         *websocket.Conn
	limit      int
	partner    string // the type to put in a READY that is yet to be made up
	onActivity func(pinged bool)
	err        error

	// The current frame consists of head, followed either by the gathered bytes or by the
	// next left bytes from ws.
	head     []byte
	gathered gathered
	left     int
	scratch  [zmtp.MaxHeaderSize]byte
}

func newReader(ws *websocket.Conn, o *Options) reader {
	r := reader{ws: ws, limit: cmp.Or(o.MaxFrameSize, defaultMaxFrameSize), onActivity: func(bool) {}}
	r.head = zmtp.Greeting{Mechanism: o.mechanism(), Legacy: true}.Append(nil)
	if ws.Subprotocol() == bareProtocol {
		r.partner = presumedPartner[o.SocketType]
	}
	return r
}

// read returns all that has arrived and fits, and waits only if that is nothing.
func (r *reader) read(p []byte) (n int, err error) {
	for n < len(p) && r.err == nil {
		var got int
		switch {
		case len(r.head) > 0:
			got = copy(p[n:], r.head)
			r.head = r.head[got:]
		case r.gathered.size > 0:
			got, r.err = r.gathered.read(p[n:])
		case n > 0 && !r.ws.Arrived():
			return n, nil
		case r.left > 0:
			got, r.err = r.ws.Read(p[n:])
			r.left -= got
		default:
			r.err = r.next()
		}
		n += got
	}
	if n > 0 {
		return n, nil
	}
	return 0, r.err
}

// next waits for a message, and makes it the current frame.
func (r *reader) next() error {
	kind, size, err := r.ws.Next()
	if err != nil {
		return err
	}
	if kind != websocket.Binary {
		return errors.New("a WebSocket message is text, and ZWS allows only binary ones")
	}
	if _, err := io.ReadFull(r.ws, r.scratch[:1]); errors.Is(err, io.EOF) {
		return errors.New("a WebSocket message is empty, and ZWS needs a flags byte")
	} else if err != nil {
		return err
	}
	flags, limit := r.scratch[0]&flagMore, r.limit
	if r.scratch[0]&flagCommand != 0 {
		flags, limit = flags|zmtp.Command, zmtp.MaxCommandSize
	}
	switch {
	case r.partner != "":
		return r.makeReady()
	case size == websocket.Fragmented:
		if err := r.gathered.fill(r.ws, limit, r.onActivity); err != nil {
			_ = r.gathered.free() // reading has failed already
			return err
		}
		r.head = zmtp.AppendHeader(r.scratch[:0], flags, r.gathered.size)
	case size-1 > int64(limit):
		return tooLarge(limit)
	default:
		r.left = int(size - 1)
		r.head = zmtp.AppendHeader(r.scratch[:0], flags, r.left)
	}
	return nil
}

func tooLarge(limit int) error {
	return fmt.Errorf("%w: a frame may have %d bytes", ErrTooLarge, limit)
}

// makeReady turns the first message of the bare subprotocol into a READY.
func (r *reader) makeReady() error {
	identity, err := io.ReadAll(io.LimitReader(r.ws, zmtp.MaxIdentitySize+1))
	if err != nil {
		return err
	}
	if len(identity) > zmtp.MaxIdentitySize {
		return fmt.Errorf("the first message of %s is the peer's identity, and may have %d bytes", bareProtocol, zmtp.MaxIdentitySize)
	}
	r.head = zmtp.AppendCommand(nil, zmtp.Ready, zmtp.Metadata{SocketType: r.partner, Identity: string(identity)}.Append(nil))
	r.partner = ""
	return nil
}
