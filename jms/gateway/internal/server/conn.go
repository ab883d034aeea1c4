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
	// Farewell is how long a peer has to take the last frame.
	Farewell = time.Second
)

// A Conn is a client's connection, beneath any TLS.
type Conn struct {
	Patient
	Server *Server
	// Crowded, if set, says that the server has too many clients. The protocol tells the
	// client so, in place of admitting it.
	Crowded error

	secure *tls.Config
	proof  trust.Handshake
	pass   *trust.Registration // once the client has logged in
	end    context.CancelCauseFunc
}

// Login returns the context of a login, which ends with ctx or after LoginTimeout, and then
// closes the connection. Calling done, once the login is over, prevents that.
func (c *Conn) Login(ctx context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithTimeout(ctx, LoginTimeout)
	spare := context.AfterFunc(ctx, func() { _ = c.Close() })
	return ctx, func() {
		spare()
		cancel()
	}
}

// Handshake runs TLS's handshake, if the endpoint has TLS. It returns the stream that the
// protocol is to read and write, and the client so far: a PLAIN one, with its address and
// any verified certificates.
func (c *Conn) Handshake(ctx context.Context) (stream net.Conn, client security.Client, _ error) {
	client = security.Client{Mechanism: "PLAIN", Address: c.RemoteAddr().String()}
	if c.secure == nil {
		return &c.Patient, client, nil
	}
	secured := tls.Server(&c.Patient, c.secure)
	err := secured.HandshakeContext(ctx)
	c.proof.TLS, c.proof.Ended = new(secured.ConnectionState()), time.Now()
	if chains := c.proof.TLS.VerifiedChains; len(chains) > 0 {
		client.Certificates = chains[0]
	}
	return secured, client, err
}

// Authorize judges a login, and returns its user. With no Authorizer, only a client that logs
// in by its certificate has one. The client is judged again at each Reconfigure.
func (c *Conn) Authorize(ctx context.Context, client security.Client) (user string, err error) {
	keeper := c.Server.keeper
	if authorize := keeper.Current().Authorize; authorize != nil {
		user, err = authorize(ctx, client)
	} else if client.Mechanism == "EXTERNAL" {
		user = client.User
	}
	if err != nil {
		return "", err
	}
	c.proof.Client, c.proof.User = client, user
	c.pass, err = keeper.Admit(c.proof, func(error) { c.end(ErrRevoked) })
	return user, err
}

// Refused counts and logs a connection that failed before it spoke the protocol.
func (c *Conn) Refused(cause error) {
	c.Server.Errors.Add(1)
	c.Server.Warn("refused "+c.Server.cfg.a()+" connection", "address", c.RemoteAddr().String(), "cause", cause)
}

// Linger waits for the client to hang up, for at most Farewell, and closes the connection.
// Closing with input unread would draw a reset, which can destroy the last frame. Call it
// after CloseWrite, when nothing else reads.
func (c *Conn) Linger() {
	defer c.CloseSoon().Stop()
	_, _ = io.Copy(io.Discard, c.Conn)
	_ = c.Close()
}

// CloseWrite tells the peer that no more will come, if the stream has a way to do that.
func CloseWrite(stream io.Writer) error {
	if half, ok := stream.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}
