package server

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket/security"
)

const (
	// LoginTimeout is how long a client has to log in.
	LoginTimeout = 10 * time.Second
	// CloseTimeout is how long a peer has to read the last frame.
	CloseTimeout = time.Second
)

// A Conn is a client's connection, beneath any TLS.
type Conn struct {
	TimeoutConn
	Server *Server
	// OverLimit, if set, says that the server has too many clients. The protocol then tells
	// the client so, and does not admit it.
	OverLimit error

	secure       *tls.Config
	handshake    trust.Handshake
	registration *trust.Registration // once the client has logged in
	end          context.CancelCauseFunc
}

// Login returns the context for a login. That context ends with ctx or after LoginTimeout, and
// the connection is then closed. The caller calls done once the login is over, which prevents
// the closing.
func (c *Conn) Login(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithTimeout(ctx, LoginTimeout)
	spare := context.AfterFunc(ctx, func() { _ = c.Close() })
	return ctx, func() {
		spare()
		cancel()
	}
}

// Handshake runs the TLS handshake, if the endpoint has TLS. It returns the byte stream that
// the protocol is to read and write. It also returns what is known of the client so far: the
// mechanism PLAIN, its address, and any verified certificates.
func (c *Conn) Handshake(ctx context.Context) (stream net.Conn, client security.Client, _ error) {
	client = security.Client{Mechanism: "PLAIN", Address: c.RemoteAddr().String()}
	if c.secure == nil {
		return &c.TimeoutConn, client, nil
	}
	secured := tls.Server(&c.TimeoutConn, c.secure)
	err := secured.HandshakeContext(ctx)
	c.handshake.TLS, c.handshake.Ended = new(secured.ConnectionState()), time.Now()
	if chains := c.handshake.TLS.VerifiedChains; len(chains) > 0 {
		client.Certificates = chains[0]
	}
	return secured, client, err
}

// Authorize checks a login, and returns its user. With no Authorizer, only a client that logs
// in by its certificate has a user. The client is checked again at each Reconfigure.
func (c *Conn) Authorize(ctx context.Context, client security.Client) (user string, err error) {
	registry := c.Server.registry
	if authorize := registry.Current().Authorize; authorize != nil {
		user, err = authorize(ctx, client)
	} else if client.Mechanism == "EXTERNAL" {
		user = client.User
	}
	if err != nil {
		return "", err
	}
	c.handshake.Client, c.handshake.User = client, user
	c.registration, err = registry.Admit(c.handshake, func(error) { c.end(errRevoked) })
	return user, err
}

// Refused counts and logs a connection that failed before it spoke the protocol.
func (c *Conn) Refused(cause error) {
	c.Server.Errors.Add(1)
	c.Server.Warn("refused "+c.Server.cfg.a()+" connection", "address", c.RemoteAddr().String(), "cause", cause)
}

// AwaitHangUp waits for the client to hang up, for at most CloseTimeout, and then closes the
// connection. To close with input unread would cause a reset, which can destroy the last
// frame. Call it after CloseWrite, when nothing else reads.
func (c *Conn) AwaitHangUp() {
	defer c.CloseSoon().Stop()
	_, _ = io.Copy(io.Discard, c.Conn)
	_ = c.Close()
}

// CloseWrite tells the peer that no more will come, if the byte stream has a way to do that.
func CloseWrite(stream io.Writer) error {
	if half, ok := stream.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
