package socket

import "github.com/skeinmq/skein/socket/security"

// Msg is a received message. The caller owns it. A small message shares an allocation with a
// few others, so copy its frames if you keep them for long.
type Msg struct {
	// Frames are the parts of the message; there is at least one.
	Frames [][]byte
	// Peer is the connection that the message came from.
	Peer *Peer

	buf []byte // backs Frames, and is all that Set overwrites
}

// Set makes m hold copies of frames. It reuses the memory of m's last message if that is large
// enough. The frames must not be m's own.
func (m *Msg) Set(frames ...[]byte) {
	if len(frames) == 1 && len(m.Frames) == 1 && len(frames[0]) <= len(m.buf) && m.buf != nil {
		n := copy(m.buf, frames[0]) // the usual case in a loop
		m.Frames[0] = m.buf[:n:n]
	} else {
		m.set(frames)
	}
}

func (m *Msg) set(frames [][]byte) {
	size := 0
	for _, f := range frames {
		size += len(f)
	}
	if m.buf == nil {
		m.Frames = nil // it may share an allocation with others, which would keep buf alive
	}
	if cap(m.buf) < size || m.buf == nil {
		m.buf = make([]byte, max(size, 2*cap(m.buf)))
	}
	if cap(m.Frames) < len(frames) {
		m.Frames = make([][]byte, len(frames))
	}
	m.Frames = m.Frames[:len(frames)]
	free := m.buf
	for i, f := range frames {
		n := copy(free, f)
		m.Frames[i], free = free[:n:n], free[n:]
	}
}

// Peer describes one connection. Every message and event of a connection
// points to the same Peer, which must not be changed; a new connection has a
// new one.
type Peer struct {
	// Endpoint is the endpoint that this socket bound or connected to.
	Endpoint string
	// Address is the peer's own address, such as "10.0.0.7:40112". Where the
	// transport gives it none, it is the Endpoint.
	Address string
	// Type is the peer's socket type, such as "DEALER".
	Type string
	// Identity is the name that the peer announced, or that a ROUTER gave it.
	Identity string
	// User is the name under which the peer was authenticated, if it was.
	User string
	// Key is the CURVE key that the peer proved it holds, or zero. At a client it shows which
	// of the trusted keys is the server's.
	Key security.PublicKey `json:",omitzero"`
}
