package stomp

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"sync"
	"time"

	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
)

const (
	// maxDelivery is above the largest message that brokers take by default.
	maxDelivery = 256 << 20
	clientBeat  = 10 * time.Second
)

// A client is one connection of a bridge to its broker.
type client struct {
	*wire
	frames  chan *frame.Frame
	running sync.WaitGroup
}

// withClient logs in, calls use with a context that ends with the connection, and
// logs out.
func withClient(ctx context.Context, server *bridge.Server, cfg *gateway.Config, clientID string, use func(context.Context, *client) error) error {
	// The connection outlasts ctx for a moment, so that acknowledgements get there.
	open, hangUp := bridge.Lingering(ctx)
	defer hangUp()
	conn, err := server.Dial(open)
	if err != nil {
		return err
	}
	c := &client{wire: newWire(conn, maxDelivery), frames: make(chan *frame.Frame, bridge.Window)}
	beat, err := c.login(ctx, server, cfg, clientID)
	if err != nil {
		return err
	}
	ctx, fail := context.WithCancelCause(ctx)
	c.running.Go(func() { frame.Beat(ctx, beat, c.write) })
	c.running.Go(func() { c.readFrames(ctx, fail) })
	err = use(ctx, c)
	fail(err)
	defer time.AfterFunc(farewell, hangUp).Stop()
	_ = c.send(frame.New("DISCONNECT", "receipt", "bye")) // it is only a courtesy
	c.running.Wait()
	return err
}

func (c *client) login(ctx context.Context, server *bridge.Server, cfg *gateway.Config, clientID string) (beat time.Duration, _ error) {
	_ = c.raw.SetDeadline(time.Now().Add(bridge.DialTimeout)) // if that fails, so does the rest
	if server.TLS != nil {
		if err := c.secure(ctx, tls.Client(c.raw, server.TLS)); err != nil {
			return 0, err
		}
	}
	f := frame.New("CONNECT", "accept-version", "1.1,1.2", "host", cmp.Or(server.Path, server.Host),
		"heart-beat", fmt.Sprintf("%[1]d,%[1]d", clientBeat.Milliseconds()))
	if cfg.User != "" {
		f.Add("login", cfg.User)
		f.Add("passcode", cfg.Password)
	}
	if clientID != "" {
		f.Add("client-id", clientID)
	}
	if err := c.send(f); err != nil {
		return 0, err
	}
	c.Lenient = true
	f, err := c.read()
	if err != nil {
		return 0, err
	}
	if c.Version = frame.Version(f.Get("version")); f.Command != "CONNECTED" || c.Version != frame.V11 && c.Version != frame.V12 {
		return 0, fmt.Errorf("the broker answered with %s of version %.10q, and a bridge needs STOMP 1.1 or 1.2", f.Command, c.Version)
	}
	beat, wait, err := frame.Heartbeats(f.Get("heart-beat"), clientBeat)
	c.raw.SetPatience(wait)
	return beat, cmp.Or(err, c.raw.SetDeadline(time.Time{}))
}

func (c *client) read() (*frame.Frame, error) {
	f, err := c.Read()
	switch {
	case err != nil:
		return nil, fmt.Errorf("reading from the broker: %w", err)
	case f.Command == "ERROR":
		return nil, fmt.Errorf("the broker says %.300q", cmp.Or(f.Get("message"), string(f.Body)))
	}
	return f, nil
}

// readFrames reads up to the receipt for DISCONNECT, or else fails with the cause.
func (c *client) readFrames(ctx context.Context, fail context.CancelCauseFunc) {
	defer c.raw.Close() // which frees a writer
	for {
		f, err := c.read()
		if err != nil {
			fail(bridge.Object(err))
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

// next returns the frames that were read, and then why there are no more.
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
