package amqp

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	readBuffer = 16 << 10
	// lastSends is how long the messages of a connection that has failed may wait for room.
	lastSends = 5 * time.Second
)

// A conn is one client's connection. One goroutine reads its frames and acts on them, in
// order. Each consumer has a goroutine of its own. Another goroutine sends confirms, while any
// are outstanding.
type conn struct {
	listener *Listener
	raw      *server.Conn
	in       protocol.Reader
	out      output

	// These are set by the login.
	peer
	session session.Session

	// ctx ends when the connection should stop waiting for anything.
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	// closing says that the client has been sent connection.close, or close-ok.
	closing  atomic.Bool
	confirms confirms
	// blockedMu keeps the changes to blocked, and the notices of them, in order.
	blockedMu sync.Mutex
	blocked   atomic.Bool

	// The remaining fields belong to the reading goroutine.
	channels map[uint16]*channel
	held     int           // bytes of unfinished messages, and of open transactions
	message  codec.Message // used again for each that is sent at once
}

// A fault is an error, with the method that caused it if there is one.
type fault struct {
	*protocol.Error
	class, method uint16
}

func faultOf(err error, cause protocol.Method) fault {
	refusal, ok := errors.AsType[*protocol.Error](err)
	if !ok {
		refusal = protocol.InternalError.Errorf("%v", err)
	}
	f := fault{Error: refusal}
	if cause != nil {
		f.class, f.method = cause.ID()
	}
	return f
}

// These errors end the reading of a client that has sent connection.close, or close-ok.
var (
	errGoodbye  = errors.New("the client has closed the connection")
	errAnswered = errors.New("the client has answered connection.close")
)

func (l *Listener) serve(serving context.Context, raw *server.Conn) {
	c := &conn{listener: l, raw: raw, channels: map[uint16]*channel{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	defer c.cancel()
	c.confirms.open(c)

	var end error // why the reading has ended
	if c.greet(serving) {
		c.running.Add(1)
		spare := context.AfterFunc(serving, func() {
			defer c.running.Done()
			c.hangUp(faultOf(protocol.ConnectionForced.Errorf("%v", context.Cause(serving)), nil))
			c.cancel()
		})
		end = c.serveSession(serving)
		if spare() {
			c.running.Done()
		}
	}
	defer raw.CloseSoon().Stop()
	if c.closing.Load() && !errors.Is(end, errGoodbye) && !errors.Is(end, errAnswered) {
		end = c.awaitCloseOk()
		c.answerClose(end)
	}
	c.out.finish(nil)
	// After close-ok, let the client hang up first: some clients report an error if the
	// connection ends sooner.
	if !errors.Is(end, errGoodbye) {
		_ = server.CloseWrite(c.out.writer) // AwaitHangUp closes it all the same
	}
	raw.AwaitHangUp()
	c.running.Wait()
}

// serveSession serves a client that has logged in, and then releases what the client held. It
// returns why the reading has ended.
func (c *conn) serveSession(serving context.Context) error {
	err := c.readFrames(serving)
	if !errors.Is(err, errGoodbye) {
		defer c.raw.CloseSoon().Stop() // a write may be stuck
		defer time.AfterFunc(lastSends, c.cancel).Stop()
		if errors.Is(err, server.ErrSilent) {
			c.warn("an AMQP client has gone silent", err)
		} else if err := c.out.failed(); errors.Is(err, server.ErrNotReading) {
			c.warn("an AMQP client has stopped reading", err)
		}
	}
	unsettled := wire.Recover
	if serving.Err() != nil { // the messages are not at fault, so they use up no delivery
		unsettled = wire.Return
	}
	c.release(unsettled, slices.Collect(maps.Values(c.channels))...)
	for _, ch := range c.channels {
		c.remove(ch)
	}
	c.confirms.awaitAll()
	c.session.Close()
	c.setBlocked(nil)
	c.answerClose(err)
	return err
}

// answerClose sends close-ok if the reading has ended with the client's connection.close. It
// does so even if the node has sent a connection.close of its own meanwhile.
func (c *conn) answerClose(end error) {
	if errors.Is(end, errGoodbye) {
		c.closing.Store(true)
		c.out.finish(&protocol.ConnectionCloseOk{})
	}
}

// readFrames acts on the client's frames until the connection is over, and returns why it is.
func (c *conn) readFrames(serving context.Context) error {
	for !c.closing.Load() {
		f, err := c.in.Next()
		if _, malformed := errors.AsType[*protocol.Error](err); malformed {
			c.fail(faultOf(err, nil))
		} else if err != nil {
			return err
		} else if f.Channel != 0 && serving.Err() != nil {
			continue // the client may have been revoked during the read, and connection.close is on its way
		} else if err := c.handleFrame(f); err != nil {
			return err
		}
	}
	return net.ErrClosed
}

// handleFrame acts on f, and answers a bad frame with an error. The only errors that it
// returns are errGoodbye and errAnswered.
func (c *conn) handleFrame(f protocol.Frame) error {
	var m protocol.Method
	var err error
	if f.Type == protocol.FrameMethod {
		m, err = protocol.ParseMethod(f.Payload)
	}
	switch ch := c.channels[f.Channel]; {
	case err != nil:
	case f.Type == protocol.FrameHeartbeat && f.Channel == 0:
	case f.Type == protocol.FrameHeartbeat:
		err = protocol.UnexpectedFrame.Errorf("a heartbeat belongs on channel 0, not on %d", f.Channel)
	case f.Channel == 0:
		err = c.handleOwn(m)
	case ch == nil:
		err = c.openChannel(f.Channel, m)
	default:
		ch.handleFrame(f, m)
	}
	if err == nil || errors.Is(err, errGoodbye) || errors.Is(err, errAnswered) {
		return err
	}
	c.fail(faultOf(err, m))
	return nil
}

// handleOwn acts on a frame of channel 0. The method m is nil for a content frame.
func (c *conn) handleOwn(m protocol.Method) error {
	switch m.(type) {
	case nil:
		return protocol.UnexpectedFrame.Errorf("channel 0 carries no content")
	case *protocol.ConnectionClose:
		c.confirms.catchUp()
		return errGoodbye
	case *protocol.ConnectionCloseOk:
		if c.closing.Load() { // the node has hung up since this read began
			return errAnswered
		}
	case *protocol.ConnectionUpdateSecret: // a password is checked only at the login
		_ = c.out.send(&protocol.ConnectionUpdateSecretOk{}) // if this fails, so does the next read
		return nil
	}
	return protocol.ChannelError.Errorf("unexpected method %s on channel 0", m.Name())
}

// fail ends the connection with an error, unless it has ended.
func (c *conn) fail(f fault) {
	if c.hangUp(f) {
		c.raw.Server.Errors.Add(1)
		c.warn("an AMQP connection was closed with an error", f.Error)
	}
}

// hangUp sends connection.close. It reports false, and sends nothing, if the connection was
// closing already.
func (c *conn) hangUp(f fault) bool {
	c.raw.CloseSoon()
	if c.closing.Swap(true) {
		return false
	}
	c.out.finish(&protocol.ConnectionClose{ReplyCode: uint16(f.Code), ReplyText: f.Text, ClassID: f.class, MethodID: f.method})
	return true
}

// awaitCloseOk discards frames up to the client's answer to connection.close, or its own
// connection.close. It returns why it has stopped.
func (c *conn) awaitCloseOk() error {
	for {
		f, err := c.in.Next()
		if err != nil {
			return err
		}
		if f.Channel != 0 || f.Type != protocol.FrameMethod {
			continue
		}
		switch m, _ := protocol.ParseMethod(f.Payload); m.(type) {
		case *protocol.ConnectionClose:
			return errGoodbye
		case *protocol.ConnectionCloseOk:
			return errAnswered
		}
	}
}

func (c *conn) warn(event string, cause error) {
	c.raw.Server.Warn(event, "address", c.raw.RemoteAddr().String(), "user", c.user, "cause", cause)
}
