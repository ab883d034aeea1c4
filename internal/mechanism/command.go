package mechanism

import (
	"bytes"
	"fmt"
	"io"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// The commands that only PLAIN and CURVE have.
const (
	hello    = "HELLO"
	welcome  = "WELCOME"
	initiate = "INITIATE"
)

// plainError is how libzmq's PLAIN spells the start of ERROR, by a mistake in escaping. It is
// the only spelling that libzmq's PLAIN accepts as a refusal.
const plainError = "\x5eRROR"

// A RefusalError is a peer's ERROR command, after which ZMTP forbids dialling
// again with the same credentials.
type RefusalError struct{ what, reason string }

func (e RefusalError) Error() string {
	return fmt.Sprintf("%v: the peer does not admit this %s, and says %+q", socket.ErrRejected, e.what, e.reason)
}

func (e RefusalError) Unwrap() error { return socket.ErrRejected }

// refusal returns the error for an ERROR command. A server has no credentials that could be
// refused, so a client's ERROR does not stop a server from dialling.
func (h *handshake) refusal(data []byte) error {
	if IsServer(h.Security) {
		return protocolError("a client sent ERROR %+q", zmtp.ParseError(data))
	}
	what := map[string]string{"NULL": "socket", "PLAIN": "user and password", "CURVE": "client key"}
	return RefusalError{what[Name(h.Security)], zmtp.ParseError(data)}
}

func protocolError(format string, args ...any) error {
	return fmt.Errorf("%w: %w", socket.ErrProtocol, fmt.Errorf(format, args...))
}

func (h *handshake) send(name string, parts ...[]byte) error {
	_, err := h.conn.Write(zmtp.AppendCommand(nil, name, parts...))
	return err
}

// expect reads the named command, and returns its data.
func (h *handshake) expect(want string) ([]byte, error) {
	head := make([]byte, 2, zmtp.MaxHeaderSize)
	_, err := io.ReadFull(h.conn, head)
	if err == nil && head[0]&zmtp.Long != 0 {
		head = head[:zmtp.MaxHeaderSize]
		_, err = io.ReadFull(h.conn, head[2:])
	}
	if err != nil {
		return nil, err
	}
	flags, size, _ := zmtp.ParseHeader(head)
	if flags&zmtp.Command == 0 {
		return nil, protocolError("a message came where %s was due", want)
	}
	if err := CheckCommandSize(size); err != nil {
		return nil, err
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(h.conn, body); err != nil {
		return nil, err
	}
	if data, ok := bytes.CutPrefix(body, []byte(plainError)); ok {
		return nil, h.refusal(data)
	}
	switch name, data, err := zmtp.ParseCommand(body); {
	case err != nil:
		return nil, protocolError("%w", err)
	case string(name) == zmtp.Error:
		return nil, h.refusal(data)
	case string(name) == hello && want == welcome:
		return nil, fmt.Errorf("%w: both sides are %s clients", socket.ErrIncompatible, Name(h.Security))
	case string(name) != want:
		return nil, protocolError("%+.20q came where %s was due", name, want)
	default:
		return data, nil
	}
}

// CheckCommandSize refuses a command that is over the limit.
func CheckCommandSize(size uint64) error {
	if size > zmtp.MaxCommandSize {
		return fmt.Errorf("%w: a command has %d bytes, and may have %d", socket.ErrLimit, size, zmtp.MaxCommandSize)
	}
	return nil
}

// expectMetadata reads the named command, whose data is the peer's metadata.
func (h *handshake) expectMetadata(name string) error {
	data, err := h.expect(name)
	if err != nil {
		return err
	}
	return h.takeMetadata(data)
}

func (h *handshake) takeMetadata(data []byte) (err error) {
	if h.Peer, err = zmtp.ParseMetadata(data); err != nil {
		return protocolError("%w", err)
	}
	return nil
}
