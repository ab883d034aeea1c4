// Package mechanism carries out the opening of a ZMTP connection under the NULL,
// PLAIN and CURVE mechanisms (ZeroMQ RFCs 23 to 26, as libzmq does them), and
// encrypts the traffic of CURVE.
//
// It imports socket, security and zmtp.
package mechanism

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// Config is this side's part in a handshake.
type Config struct {
	// Security must have passed Check.
	Security security.Mechanism
	// ServerKey is which of a CURVE client's ServerKeys to try. Zero means the first.
	ServerKey security.PublicKey
	Metadata  zmtp.Metadata
	// Authorize admits or refuses the peer, given what the mechanism has proved about it. A
	// PLAIN or CURVE server must have one. It is optional for NULL, and a client's is not
	// used.
	Authorize func(security.Client) (user string, err error)
	// HoldReady makes NULL leave READY as the Answer, as servers always do.
	HoldReady bool
	// AllowOld admits a peer of ZMTP 2.0, which has no security.
	AllowOld bool
}

// Result is the outcome of a handshake.
type Result struct {
	Peer   zmtp.Metadata
	Legacy bool // the peer speaks ZMTP 3.0
	User   string
	Key    security.PublicKey // the peer's, under CURVE
	// Answer, if not nil, is the last command, which the caller writes once it has admitted
	// the peer. A peer sends no message before it gets that command, so a peer that is refused
	// loses no message.
	Answer []byte
	Cipher *Cipher // nil unless the traffic is encrypted
}

// Name returns the name of m on the wire.
func Name(m security.Mechanism) string {
	switch m.(type) {
	case security.PlainClient, security.PlainServer:
		return "PLAIN"
	case security.CurveClient, security.CurveServer:
		return "CURVE"
	}
	return "NULL"
}

// IsServer reports whether m is the side that admits or refuses the other.
func IsServer(m security.Mechanism) bool {
	switch m.(type) {
	case security.PlainServer, security.CurveServer:
		return true
	}
	return false
}

// Check says what is wrong with m, if anything.
func Check(m security.Mechanism) error {
	var zero [keySize]byte
	switch m := m.(type) {
	case nil, security.PlainServer:
	case security.PlainClient:
		if len(m.User) > 255 || len(m.Password) > 255 {
			return errors.New("a PLAIN user or password may have 255 bytes")
		}
	case security.CurveClient:
		if m.Server == zero && len(m.Servers) == 0 || m.Secret.Bytes() == zero {
			return errors.New("a CurveClient needs a Server key and a Secret; security.GenerateKey makes one")
		}
		if slices.Contains(m.Servers, zero) {
			return errors.New("one of a CurveClient's Servers is zero")
		}
	case security.CurveServer:
		if m.Secret.Bytes() == zero {
			return errors.New("a CurveServer needs a Secret; security.GenerateKey makes one")
		}
	default:
		return fmt.Errorf("%T is not a mechanism: give the value, not a pointer", m)
	}
	return nil
}

// A handshake is one run of Run.
type handshake struct {
	Config
	Result
	conn io.ReadWriter
}

// Run carries out a handshake on conn. It reads no byte beyond the handshake.
func Run(conn io.ReadWriter, cfg Config) (Result, error) {
	h := &handshake{Config: cfg, conn: conn}
	old, err := h.greet()
	if old {
		err = h.old()
		return h.Result, err
	}
	if err == nil {
		switch m := cfg.Security.(type) {
		case security.PlainClient:
			err = h.plainClient(m)
		case security.PlainServer:
			err = h.plainServer()
		case security.CurveClient:
			err = h.curveClient(m)
		case security.CurveServer:
			err = h.curveServer(m)
		default:
			err = h.null()
		}
	}
	return h.Result, err
}

func (h *handshake) null() error {
	h.Answer = zmtp.AppendCommand(nil, zmtp.Ready, h.Metadata.Append(nil))
	if !h.HoldReady && h.Authorize == nil {
		if _, err := h.conn.Write(h.Answer); err != nil {
			return err
		}
		h.Answer = nil
	}
	if err := h.expectMetadata(zmtp.Ready); err != nil || h.Authorize == nil {
		return err
	}
	return h.authorize(security.Client{})
}

// authorize asks whether to admit the client. If the client is refused for good, authorize
// sends it an ERROR.
func (h *handshake) authorize(c security.Client) (err error) {
	c.Mechanism = Name(h.Security)
	if h.User, err = h.Authorize(c); err == nil {
		return nil
	}
	if !errors.Is(err, security.ErrTryLater) {
		refusal := zmtp.AppendCommand(nil, zmtp.Error, []byte("\x03400")) // ZAP's code for "refused"
		if c.Mechanism == "PLAIN" {
			refusal = append(zmtp.AppendHeader(nil, zmtp.Command, len(plainError)+4), plainError+"\x03400"...)
		}
		_, _ = h.conn.Write(refusal)
	}
	return fmt.Errorf("%w: %w", socket.ErrRejected, err)
}
