package stomp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/socket/security"
)

const (
	// maxLogin bounds the frame of a client that has yet to be admitted.
	maxLogin = 16 << 10
	// leastBeat is the shortest interval of heart-beats, either way.
	leastBeat = time.Second

	serverName = "Skein"
)

var errVersion = errors.New("no common version: this node speaks STOMP 1.0, 1.1 and 1.2")

// greet sets up TLS and WebSocket as needed, reads the login, and reports whether the client
// has been admitted.
func (c *conn) greet(accepted *server.Conn) bool {
	ctx, done := accepted.Login(c.serving)
	defer done()
	stream, client, err := accepted.Handshake(ctx)
	c.use(stream)
	if len(client.Certificates) > 0 {
		c.certificate = client.Certificates[0]
	}
	if err == nil {
		err = c.upgrade()
	}
	if err != nil {
		accepted.Refused(err)
		return false
	}
	f, err := c.Read()
	switch {
	case err != nil:
	case accepted.OverLimit != nil:
		err = accepted.OverLimit
	default:
		err = c.login(ctx, accepted, f, client)
	}
	if err != nil {
		c.fail(err)
	}
	return err == nil
}

func (c *conn) login(ctx context.Context, accepted *server.Conn, f *frame.Frame, client security.Client) error {
	if f.Command != "CONNECT" && f.Command != "STOMP" {
		return fmt.Errorf("start with CONNECT, not with %s", f.Command)
	}
	version, err := negotiate(f)
	if err != nil {
		return err
	}
	client.User, client.Password = f.Get("login"), f.Get("passcode")
	if c.user, err = accepted.Authorize(ctx, client); err != nil {
		c.listener.cfg.Logger.Warn("refused a STOMP login", "address", client.Address, "login", fmt.Sprintf("%.80s", client.User), "cause", err)
		return errors.New("the login was refused")
	}
	connected := frame.New("CONNECTED", "version", string(version), "server", serverName, "session", rand.Text())
	var send, wait time.Duration
	if version > frame.V10 {
		if send, wait, err = frame.Heartbeats(f.Get("heart-beat"), leastBeat); err != nil {
			return err
		}
		// Offer heart-beats only in the directions that the client asked for: some clients act
		// on an offer that they did not ask for.
		connected.Add("heart-beat", fmt.Sprintf("%d,%d", min(2*send, leastBeat).Milliseconds(), min(wait, leastBeat).Milliseconds()))
	}
	c.Version, c.MaxSize, c.clientID = version, c.listener.cfg.MaxFrameSize, strings.TrimSpace(f.Get("client-id"))
	c.raw.SetReadTimeout(wait)
	if err = c.send(connected); err == nil && send > 0 {
		c.running.Go(func() { frame.Beat(c.ctx, send, c.write) })
	}
	return err
}

func negotiate(f *frame.Frame) (best frame.Version, _ error) {
	if !f.Has("accept-version") {
		return frame.V10, nil
	}
	for text := range strings.SplitSeq(f.Get("accept-version"), ",") {
		if v := frame.Version(strings.TrimSpace(text)); v == frame.V10 || v == frame.V11 || v == frame.V12 {
			best = max(best, v)
		}
	}
	if best == "" {
		return "", errVersion
	}
	return best, nil
}
