package stomp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
)

const (
	// maxDelivery is above the largest message that brokers take by default.
	maxDelivery = 256 << 20
	clientBeat  = 10 * time.Second
)

// An account is where and as whom a client logs in.
type account struct {
	*bridge.Server
	cfg      *gateway.Config
	clientID string
}

// A client is one connection of a bridge to its broker.
type client struct {
	*frameConn
	account
	dialect dialect
	frames  chan *frame.Frame
	running sync.WaitGroup
}

// withClient logs in, calls use with a context that ends with the connection, and
// logs out.
func withClient(ctx context.Context, as account, use func(context.Context, *client) error) error {
	// The connection outlasts ctx for a moment, so that acknowledgements get there.
	open, hangUp := bridge.WithGrace(ctx)
	defer hangUp()
	c := &client{account: as, frames: make(chan *frame.Frame, bridge.Window)}
	beat, err := c.login(open, cmp.Or(as.Path, as.Host))
	if as.Path == "" && isUnknownVirtualHost(err) {
		_ = c.raw.Close()
		beat, err = c.login(open, "")
	}
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	c.running.Go(func() { frame.Beat(ctx, beat, c.write) })
	c.running.Go(func() { c.readFrames(ctx, fail) })
	err = use(ctx, c)
	fail(err)
	defer time.AfterFunc(server.CloseTimeout, hangUp).Stop()
	_ = c.send(frame.New("DISCONNECT", "receipt", "bye")) // it is only a courtesy
	c.running.Wait()
	return err
}

// login dials and logs in. With no virtual host, the broker chooses one.
func (c *client) login(ctx context.Context, virtualHost string) (beat time.Duration, _ error) {
	conn, err := c.Dial(ctx)
	if err != nil {
		return 0, err
	}
	c.frameConn = newFrameConn(&server.TimeoutConn{Conn: conn}, maxDelivery)
	_ = c.raw.SetDeadline(time.Now().Add(bridge.DialTimeout)) // if that fails, so does the rest
	if c.TLS != nil {
		secured := tls.Client(c.raw, c.TLS)
		c.use(secured)
		if err := secured.HandshakeContext(ctx); err != nil {
			return 0, err
		}
	}
	f := frame.New("CONNECT", "accept-version", "1.1,1.2", "heart-beat", fmt.Sprintf("%[1]d,%[1]d", clientBeat.Milliseconds()))
	if virtualHost != "" {
		f.Add("host", virtualHost)
	}
	if c.cfg.User != "" {
		f.Add("login", c.cfg.User)
		f.Add("passcode", c.cfg.Password)
	}
	if c.clientID != "" {
		f.Add("client-id", c.clientID)
	}
	if err := c.send(f); err != nil {
		return 0, err
	}
	c.Lenient = true
	if f, err = c.read(); err != nil {
		return 0, err
	}
	c.dialect = dialectOf(f)
	c.Version = frame.Version(f.Get("version"))
	if f.Command != "CONNECTED" || c.Version != frame.V11 && c.Version != frame.V12 {
		return 0, fmt.Errorf("the broker answered with %s of version %.10q, and a bridge needs STOMP 1.1 or 1.2", f.Command, c.Version)
	}
	beat, wait, err := frame.Heartbeats(f.Get("heart-beat"), clientBeat)
	c.raw.SetReadTimeout(wait)
	return beat, cmp.Or(err, c.raw.SetDeadline(time.Time{}))
}

func (c *client) read() (*frame.Frame, error) {
	f, err := c.Read()
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading from the broker: %w", err)
	case f.Command == "ERROR":
		return nil, brokerErrorOf(f)
	}
	return f, nil
}

// A brokerError is what an ERROR frame says.
type brokerError string

func (e brokerError) Error() string { return fmt.Sprintf("the broker says %.500q", string(e)) }

// brokerErrorOf joins the summary in f's header and the detail in its body.
func brokerErrorOf(f *frame.Frame) brokerError {
	summary := f.Get("message")
	detail, _, _ := strings.Cut(string(f.Body), "\n\tat ") // where ActiveMQ's stack trace starts
	detail = strings.TrimSpace(detail)
	switch {
	case detail == "":
		return brokerError(summary)
	case strings.Contains(detail, summary):
		return brokerError(detail)
	}
	return brokerError(summary + ": " + detail)
}

// readFrames reads until the receipt for DISCONNECT. If a read fails first, it calls fail with
// the cause.
func (c *client) readFrames(ctx context.Context, fail context.CancelCauseFunc) {
	defer c.raw.Close() // which frees a writer
	for {
		f, err := c.read()
		if err != nil {
			fail(bridge.MaybeRefused(err))
		}
		if err != nil || f.Command == "RECEIPT" && f.Get("receipt-id") == "bye" {
			return
		}
		select {
		case c.frames <- f:
		case <-ctx.Done():
		}
	}
}

// next returns the next frame that was read. Once there are no more, it returns why.
func (c *client) next(ctx context.Context) (*frame.Frame, error) {
	select {
	case f := <-c.frames:
		return f, nil
	case <-ctx.Done():
		if len(c.frames) > 0 {
			return <-c.frames, nil
		}
		return nil, context.Cause(ctx)
	}
}

// nextReceipt passes over frames up to a RECEIPT, and returns its id.
func (c *client) nextReceipt(ctx context.Context) (string, error) {
	for {
		switch f, err := c.next(ctx); {
		case err != nil:
			return "", err
		case f.Command == "RECEIPT":
			return f.Get("receipt-id"), nil
		}
	}
}
