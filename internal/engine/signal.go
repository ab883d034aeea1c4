package engine

import (
	"fmt"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// sayHello sets what the socket says of itself in each handshake.
func (s *Socket) sayHello(h callwire.Hello) {
	s.hello = string(callwire.Signal{Type: callwire.TypeHello, Hello: h}.Marshal())
}

// parseHello returns nil unless data is a hello.
func parseHello(data []byte) *callwire.Hello {
	if signal, ok := callwire.ParseSignal(data); ok && signal.Type == callwire.TypeHello {
		return &signal.Hello
	}
	return nil
}

// checkTakes refuses a message that is over the limits which a peer has stated in
// its hello, if it had one.
func checkTakes(h *callwire.Hello, who string, size, frames int) error {
	switch {
	case h == nil:
	case h.MaxSize > 0 && size > h.MaxSize:
		return fmt.Errorf("%w: a message has %d bytes, and the MaxMessageSize of %s is %d", socket.ErrLimit, size, who, h.MaxSize)
	case h.MaxFrames > 0 && frames > h.MaxFrames:
		return fmt.Errorf("%w: a message has %d frames, and the MaxFrames of %s is %d", socket.ErrLimit, frames, who, h.MaxFrames)
	}
	return nil
}

func parseSignal(frames [][]byte) (callwire.Signal, bool) {
	if len(frames) != 1 {
		return callwire.Signal{}, false
	}
	return callwire.ParseSignal(frames[0])
}

func (p *peer) knowsSignals() bool { return p.hello != nil && p.hello.Signals }

// sendSignal sends a signal ahead of the queued messages, if p knows them. Like a
// command, it counts as no message.
//
// Signals that wait for a peer which does not read are bounded: a cancel follows a
// request that was written, and a stream gives no more credit than a window.
func (p *peer) sendSignal(signal callwire.Signal) {
	if p.knowsSignals() && p.state == peerOpen {
		p.control = zmtp.AppendMessage(p.control, [][]byte{signal.Marshal()})
		p.flushLater()
	}
}

// dropUnwanted counts a message from p that nothing is waiting for.
func (p *peer) dropUnwanted() {
	p.in.count.Accepted++
	p.in.count.Dropped.Unwanted++
}
