package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/internal/transport"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
)

// A finalError is a peer's ERROR command, after which ZMTP forbids dialling
// again with the same credentials.
type finalError struct{ reason string }

func (e finalError) Error() string {
	return fmt.Sprintf("%v by the peer, which says %+q; not dialling again", socket.ErrRejected, e.reason)
}

func (e finalError) Unwrap() error { return socket.ErrRejected }

// establish turns a new connection into a peer, or closes it and reports why
// not. It runs without the lock.
func (s *Socket) establish(ctx context.Context, e *endpoint, conn transport.Conn) (*peer, error) {
	p := newPeer(s, e, conn)
	_ = conn.SetDeadline(time.Now().Add(s.cfg.HandshakeTimeout))
	stop := context.AfterFunc(ctx, func() { _ = conn.SetDeadline(longAgo) })
	answer, err := p.handshake()
	switch {
	case !stop():
		err = context.Cause(ctx)
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = fmt.Errorf("%w: the handshake took more than %v", socket.ErrTimeout, s.cfg.HandshakeTimeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		err = fmt.Errorf("the peer hung up during the handshake, as it does for a wrong socket type, mechanism or key, or an identity in use: %w", err)
	case err == nil:
		_ = conn.SetDeadline(time.Time{})
		err = p.admit(answer)
	}
	if err != nil {
		_ = conn.Close()
		s.reportFailure(e, socket.Refused, p.info, err)
		return nil, err
	}
	return p, nil
}

// handshake exchanges greetings and metadata. It may leave its last command
// for the caller to write once the peer is admitted: a peer sends no message
// before that command, so one that is turned away loses none.
func (p *peer) handshake() (answer []byte, err error) {
	s := p.s
	if _, err := p.conn.Write(zmtp.Greeting{Mechanism: "NULL"}.Append(nil)); err != nil {
		return nil, err
	}
	greeting, err := readGreeting(p.conn)
	if err != nil {
		return nil, err
	}
	if greeting.Mechanism != "NULL" {
		return nil, fmt.Errorf("%w: the peer uses the %+q mechanism, and this socket NULL", socket.ErrIncompatible, greeting.Mechanism)
	}
	p.legacy = greeting.Legacy

	answer = zmtp.AppendCommand(nil, zmtp.Ready, zmtp.Metadata{SocketType: string(s.kind), Identity: s.cfg.Identity}.Append(nil))
	if p.origin.dials() || !s.kind.mayRefuse() {
		if _, err := p.conn.Write(answer); err != nil {
			return nil, err
		}
		answer = nil
	}
	data, err := readCommand(p.conn, zmtp.Ready)
	if err != nil {
		return nil, err
	}
	meta, err := zmtp.ParseMetadata(data)
	if err != nil {
		return nil, protocolError(err)
	}
	p.info.Type, p.info.Identity = meta.SocketType, meta.Identity
	if !slices.Contains(partners[s.kind], meta.SocketType) {
		_, _ = p.conn.Write(answer) // so that the peer can name the cause too
		return nil, fmt.Errorf("%w: %s is a %+.20q socket, and a %s socket talks only to %s",
			socket.ErrIncompatible, p.info.Address, meta.SocketType, s.kind, strings.Join(partners[s.kind], " or "))
	}
	return answer, nil
}

func readGreeting(r io.Reader) (zmtp.Greeting, error) {
	buf := make([]byte, zmtp.GreetingSize)
	for have := 0; ; {
		n, readErr := r.Read(buf[have:])
		have += n
		switch g, whole, err := zmtp.ParseGreeting(buf[:have]); {
		case err != nil:
			return g, protocolError(err)
		case whole:
			return g, nil
		case readErr != nil:
			return g, readErr
		}
	}
}

// readCommand reads the named command, and not a byte more.
func readCommand(r io.Reader, want string) ([]byte, error) {
	head := make([]byte, 2, zmtp.MaxHeaderSize)
	_, err := io.ReadFull(r, head)
	if err == nil && head[0]&zmtp.Long != 0 {
		head = head[:zmtp.MaxHeaderSize]
		_, err = io.ReadFull(r, head[2:])
	}
	if err != nil {
		return nil, err
	}
	flags, size, _ := zmtp.ParseHeader(head)
	if flags&zmtp.Command == 0 {
		return nil, protocolError(fmt.Errorf("a message came where %s was due", want))
	}
	if size > zmtp.MaxCommandSize {
		return nil, commandTooLarge(size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	switch name, data, err := zmtp.ParseCommand(body); {
	case err != nil:
		return nil, protocolError(err)
	case string(name) == zmtp.Error:
		return nil, finalError{zmtp.ParseError(data)}
	case string(name) != want:
		return nil, protocolError(fmt.Errorf("%+q came where %s was due", name, want))
	default:
		return data, nil
	}
}

func protocolError(err error) error { return fmt.Errorf("%w: %w", socket.ErrProtocol, err) }

func commandTooLarge(size uint64) error {
	return fmt.Errorf("%w: a command has %d bytes, and may have %d", socket.ErrLimit, size, zmtp.MaxCommandSize)
}
