package engine

import (
	"fmt"

	"github.com/skeinmq/skein/internal/callwire"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A callPeer is a peer with which calls are made, in either direction.
type callPeer struct {
	basicPeer
	hello       *callwire.Hello // the peer's hello, or nil if it has sent none
	itemSenders waitList        // streams that wait for the send queue to shorten
}

func newCallPeer(p *peer) callPeer {
	return callPeer{basicPeer: basicPeer{p}, hello: parseHello([]byte(p.conn.hello))}
}

func (p *callPeer) prepareWrite() { p.itemSenders.wakeAll() }

// callHello encodes h for a socket's handshakes.
func callHello(h callwire.Hello) string {
	return string(callwire.Signal{Type: callwire.TypeHello, Hello: h}.Marshal())
}

// parseHello returns nil unless data is a hello.
func parseHello(data []byte) *callwire.Hello {
	if signal, ok := callwire.ParseSignal(data); ok && signal.Type == callwire.TypeHello {
		return &signal.Hello
	}
	return nil
}

// checkTakes refuses a message that is over the limits in a peer's hello, which may be nil.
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

const (
	// maxSentSignal is more than the size of any signal that this side sends.
	maxSentSignal = 96
	// maxSignalBacklog bounds the signals that wait for a peer which does not read.
	maxSignalBacklog = 4 << 20
)

var errSignalsUnread = fmt.Errorf("%w: the peer has left %d bytes of signals unread", socket.ErrLimit, maxSignalBacklog)

// knowsSignals reports whether p may send signals.
func (p *callPeer) knowsSignals() bool { return p.hello != nil && p.hello.Signals }

// takesSignals reports whether p may be sent signals. A signal that is over p's size limit
// would end the connection.
func (p *callPeer) takesSignals() bool {
	return p.knowsSignals() && (p.hello.MaxSize == 0 || p.hello.MaxSize >= maxSentSignal)
}

// sendSignal sends a signal ahead of the queued messages, if p takes signals. Like a command,
// a signal is not counted as a message.
func (p *callPeer) sendSignal(signal callwire.Signal) {
	switch {
	case !p.takesSignals() || p.state != peerOpen:
	case len(p.control) > maxSignalBacklog:
		p.fail(errSignalsUnread)
	default:
		p.control = zmtp.AppendMessage(p.control, [][]byte{signal.Marshal()})
		p.flushLater()
	}
}
