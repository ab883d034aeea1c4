package websocket

import (
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf8"
)

// The statuses of a close frame (RFC 6455, section 7.4).
const (
	statusNormal        = 1000
	statusGoingAway     = 1001
	statusProtocolError = 1002
)

// pendingControl is the ping and the pong that wait for a gap between frames. Reading
// never waits for them, since the peer may itself be waiting for us to read.
type pendingControl struct {
	ping, pong bool
	payload    []byte // of the peer's latest ping, the only one that needs an answer
	scheduled  bool   // a goroutine is waiting to send them
}

// readControl reads the payload of a control frame, and acts on it.
func (c *Conn) readControl(h header) error {
	if h.first&finalBit == 0 || h.payload > maxControlPayload {
		return c.violation("is a control frame, and is fragmented or has more than 125 bytes")
	}
	payload := make([]byte, h.payload)
	if _, err := io.ReadFull(c.in, payload); err != nil {
		return c.cutShort(err)
	}
	mask(payload, h.key)
	opcode := h.first & opcodeBits
	switch opcode {
	case opClose:
		return c.peerClosed(payload)
	case opPing:
		c.schedule(func(p *pendingControl) { p.pong, p.payload = true, payload })
	}
	if c.OnControl != nil {
		c.OnControl(opcode == opPing)
	}
	return nil
}

// peerClosed returns the error with which a close frame ends reading. It leaves the
// answer to CloseWrite, since to answer now would cut short what is being written.
func (c *Conn) peerClosed(payload []byte) error {
	status := uint16(statusNormal)
	if len(payload) >= 2 {
		status = binary.BigEndian.Uint16(payload)
	}
	if len(payload) == 1 || !isSendable(status) {
		return c.violation("closes with a malformed status")
	}
	if len(payload) > 2 && !utf8.Valid(payload[2:]) {
		return c.violation("closes with a reason that is not UTF-8")
	}
	c.closeStatus.Store(uint32(status))
	c.closeDue.Store(true)
	if status == statusNormal || status == statusGoingAway {
		return io.EOF
	}
	return fmt.Errorf("the peer closed the WebSocket with status %d: %+q", status, payload[2:])
}

// isSendable reports whether a close frame may carry a status.
func isSendable(status uint16) bool {
	return 1000 <= status && status <= 1003 || 1007 <= status && status <= 1014 || 3000 <= status && status <= 4999
}

// Ping sends a ping as soon as no frame is being written, and does not block. The ping
// has no payload, because libzmq's pongs echo none.
func (c *Conn) Ping() { c.schedule(func(p *pendingControl) { p.ping = true }) }

// schedule adds to what is pending, and has a goroutine send it. Closing the connection
// beneath ends that goroutine.
func (c *Conn) schedule(add func(*pendingControl)) {
	c.pendingMu.Lock()
	defer c.pendingMu.Unlock()
	add(&c.pending)
	if c.pending.scheduled {
		return
	}
	c.pending.scheduled = true
	go func() {
		c.writeMu.Lock()
		defer c.writeMu.Unlock()
		c.pendingMu.Lock()
		c.pending.scheduled = false
		c.pendingMu.Unlock()
		c.sendPending()
	}()
}

// sendPending writes the pending control frames. In the middle of a data frame it cannot,
// and leaves them to the write that ends the frame. The caller holds writeMu.
func (c *Conn) sendPending() {
	if c.writeErr != nil || c.midFrame {
		return
	}
	var frames []byte
	c.pendingMu.Lock()
	if c.pending.pong {
		frames = c.control.appendControl(frames, opPong, c.pending.payload)
	}
	if c.pending.ping {
		frames = c.control.appendControl(frames, opPing, nil)
	}
	c.pending.ping, c.pending.pong = false, false
	c.pendingMu.Unlock()
	if frames != nil {
		_, c.writeErr = c.out.Write(frames)
	}
}

// CloseWrite sends the pending control frames and then the close frame, unless the close
// frame has been sent. Reading goes on. All writing ends, even of pongs: the peer reads
// nothing after a close frame, and unread bytes would turn the peer's own close into a
// reset.
func (c *Conn) CloseWrite() error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.sendPending()
	switch {
	case c.closeSent.Load():
		return nil
	case c.writeErr != nil:
		return c.writeErr
	case c.midFrame:
		return io.ErrShortWrite
	}
	c.closeSent.Store(true)
	c.writeErr = io.ErrClosedPipe
	status := binary.BigEndian.AppendUint16(nil, uint16(c.closeStatus.Load()))
	_, err := c.out.Write(c.control.appendControl(nil, opClose, status))
	return err
}

// OwesClose reports whether the peer has sent a close frame, or has broken the protocol,
// and CloseWrite has yet to answer. Without the answer, a browser reports a failure and
// cannot say why.
func (c *Conn) OwesClose() bool { return c.closeDue.Load() && !c.closeSent.Load() }
