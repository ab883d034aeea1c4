package stomp

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/jms/internal/session"
)

const (
	// homeWait is how long a destination may have no home before that is an error.
	homeWait = 5 * time.Second
	// roomWait is how long a send may wait for room. Without a limit, a client that also reads
	// the same queue could wait for ever, because its acknowledgements would be stuck behind
	// the send.
	roomWait = time.Minute
)

// A conn is one client's connection. One goroutine reads its frames and acts on them, two more
// goroutines conclude the frames (see step), and each subscription has a goroutine of its own.
type conn struct {
	*frameConn
	listener *Listener
	server   *server.Server
	node     *jms.Node
	opened   time.Time
	// certificate is the client's, if TLS has verified one.
	certificate *x509.Certificate
	// serving ends when the listener closes, or no longer trusts the client.
	serving context.Context
	// ctx ends once the last frame has been written.
	ctx     context.Context
	cancel  context.CancelFunc
	ending  sync.Once
	running sync.WaitGroup
	// leaving says that the last frame has been read.
	leaving atomic.Bool

	session     session.Session // once the client has logged in
	steps       chan step
	unconfirmed *semaphore.Weighted // bytes
	ledger      *ledger

	// The remaining fields belong to the reading goroutine.
	user, clientID string
	subscriptions  map[string]*subscription
	transactions   map[string]*transaction
	uncommitted    int // bytes
	temporaries    temporaries
	lastTarget     jms.Destination // the destination of the last send, which had a home
}

// A refusal is an error that a frame has caused.
type refusal struct {
	error
	receipt string
}

func (l *Listener) serve(serving context.Context, accepted *server.Conn) {
	c := &conn{
		frameConn: newFrameConn(&accepted.TimeoutConn, maxLogin), listener: l, server: accepted.Server, serving: serving,
		node: l.node, opened: time.Now(), ledger: newLedger(),
		steps: make(chan step, maxSteps), unconfirmed: semaphore.NewWeighted(int64(l.cfg.MaxFrameSize)),
		subscriptions: map[string]*subscription{}, transactions: map[string]*transaction{}, temporaries: temporaries{},
	}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	if c.greet(accepted) {
		c.running.Go(func() {
			select {
			case <-serving.Done():
				c.end(errorFrame(context.Cause(serving)))
			case <-c.ctx.Done():
			}
		})
		c.serveSession()
	}
	c.end(nil)
	accepted.AwaitHangUp()
	c.running.Wait()
}

// serveSession serves a client that has logged in, and then releases what the client held.
func (c *conn) serveSession() {
	c.session = c.node.NewListenerSession(session.Config{User: c.user, Address: c.raw.RemoteAddr().String()})
	var concluding sync.WaitGroup
	settled := make(chan step, maxSteps)
	concluding.Go(func() { c.settleSteps(settled) })
	concluding.Go(func() { c.answerSteps(settled) })
	last, err := c.readFrames()
	c.leaving.Store(true)
	// The frames that have been read are still carried out, but the client may no longer be
	// reading the answers.
	_ = c.raw.SetWriteDeadline(time.Now().Add(server.LoginTimeout))
	for _, s := range c.subscriptions {
		s.stop()
	}
	close(c.steps)
	concluding.Wait()
	if err == nil {
		if unsynced := c.syncAcks(last, slices.Collect(maps.Values(c.subscriptions))...); unsynced != nil {
			err = refusal{unsynced, last.Get("receipt")}
		}
	}
	for _, t := range c.transactions {
		c.restore(t)
	}
	for _, s := range c.subscriptions {
		s.close(last.Command == "DISCONNECT" || c.serving.Err() != nil)
	}
	c.session.Close()
	_ = c.raw.SetWriteDeadline(time.Time{})
	if err != nil {
		c.fail(err)
	} else if last.Has("receipt") {
		c.end(receiptFrame(last.Get("receipt")))
	}
}

// readFrames acts on the client's frames, and returns the frame that ends the session.
func (c *conn) readFrames() (*frame.Frame, error) {
	for c.ctx.Err() == nil {
		f, err := c.Read()
		switch {
		case errors.Is(err, frame.ErrMalformed) || errors.Is(err, server.ErrSilent):
		case err != nil:
			c.listener.cfg.Logger.Debug("a STOMP client has gone", "address", c.raw.RemoteAddr(), "cause", err)
			return new(frame.Frame), nil
		case f.Command == "DISCONNECT":
			return f, nil
		case c.serving.Err() != nil: // c.ctx ends later, if the client has stopped reading
			c.end(errorFrame(context.Cause(c.serving)))
		default:
			err = c.handle(f)
		}
		if err != nil {
			return f, refusal{err, f.Get("receipt")}
		}
	}
	return new(frame.Frame), nil
}

func (c *conn) handle(f *frame.Frame) error {
	switch f.Command {
	case "SEND":
		return c.handleSend(f)
	case "ACK", "NACK":
		return c.handleAck(f)
	case "SUBSCRIBE":
		return c.handleSubscribe(f)
	case "UNSUBSCRIBE":
		return c.inOrder(f, c.unsubscribe)
	case "BEGIN":
		return c.inOrder(f, c.begin)
	case "COMMIT":
		return c.handleCommit(f)
	case "ABORT":
		return c.inOrder(f, c.abort)
	case "CONNECT", "STOMP":
		return errors.New("this connection has logged in already")
	}
	return fmt.Errorf("%s is no command of a STOMP client", f.Command)
}

// fail ends the connection with an ERROR, unless it has ended.
func (c *conn) fail(err error) {
	c.ending.Do(func() {
		c.server.Errors.Add(1)
		c.listener.cfg.Logger.Warn("a STOMP client got an error", "address", c.raw.RemoteAddr(), "cause", err)
		c.hangUp(errorFrame(err))
	})
}

// end ends the connection with a frame, or with none, unless it has ended.
func (c *conn) end(last *frame.Frame) { c.ending.Do(func() { c.hangUp(last) }) }

func (c *conn) hangUp(last *frame.Frame) {
	c.finish(last)
	c.cancel()
	c.raw.CloseSoon()
}

func receiptFrame(id string) *frame.Frame { return frame.New("RECEIPT", "receipt-id", id) }

var oneLine = strings.NewReplacer("\x00", " ", "\r", " ", "\n", " ")

func errorFrame(err error) *frame.Frame {
	text := oneLine.Replace(strings.ToValidUTF8(err.Error(), "\uFFFD"))
	f := frame.New("ERROR", "message", text, "content-type", "text/plain")
	if r, ok := errors.AsType[refusal](err); ok && r.receipt != "" {
		f.Add("receipt-id", oneLine.Replace(r.receipt))
	}
	if errors.Is(err, errVersion) {
		f.Add("version", "1.0,1.1,1.2")
	}
	f.Body = []byte(text)
	return f
}
