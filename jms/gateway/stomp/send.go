package stomp

import (
	"context"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/session"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// messageOf returns what a SEND or a MESSAGE carries.
func messageOf(f *frame.Frame, persistent bool) (*codec.Message, error) {
	// With no content type, ActiveMQ's rule tells text from bytes.
	kind := f.Get("amq-msg-type")
	if kind == "" && !f.Has(mapping.ContentType) && !f.Has("content-length") && utf8.Valid(f.Body) {
		kind = "text"
	}
	return mapping.FromHeaders(f.Headers, f.Body, kind, persistent)
}

func (c *conn) handleSend(f *frame.Frame) error {
	err := c.submit(f)
	if err != nil {
		c.listener.dropped.Add(1)
	}
	return err
}

func (c *conn) submit(f *frame.Frame) error {
	to, err := c.resolve(f.Get("destination"))
	if err != nil {
		return err
	}
	s := stepFor(f)
	s.reply = strings.HasPrefix(to.Name(), wire.Reserved)
	if err := c.reach(to, s.reply); err != nil {
		return err
	}
	m, err := c.message(f, to)
	if err != nil {
		return err
	}
	size := len(f.Body)
	for _, h := range f.Headers {
		size += len(h.Name) + len(h.Value)
	}
	if f.Has("transaction") {
		err = c.holdSend(f, m, size)
	} else {
		err = c.sendNow(&s, m, size)
	}
	if err == nil {
		c.steps <- s
	}
	return err
}

func (c *conn) message(f *frame.Frame, to jms.Destination) (*codec.Message, error) {
	allowRepeat, err := takeAllowRepeat(f)
	if err != nil {
		return nil, err
	}
	m, err := messageOf(f, true)
	if err != nil {
		return nil, err
	}
	m.Destination, m.Redelivered = string(to), allowRepeat
	if isTemporary(m.ReplyTo) {
		var replyTo jms.Destination
		replyTo, err = c.resolve(m.ReplyTo)
		m.ReplyTo = string(replyTo)
	}
	return m, err
}

func (c *conn) sendNow(s *step, m *codec.Message, size int) (err error) {
	s.size = int64(size)
	if err := c.unconfirmed.Acquire(c.ctx, s.size); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(c.ctx, roomWait)
	defer cancel()
	s.outcome, err = c.session.Send(ctx, m)
	if err != nil && s.unlessRequesterLeft(err) == nil {
		c.unconfirmed.Release(s.size)
		c.listener.dropped.Add(1)
		return nil
	}
	return err
}

// reach returns nil if the client may send to a destination, and the destination has a home.
// It waits a while for a home, except for a reply: a requester that has gone does not come
// back.
func (c *conn) reach(to jms.Destination, reply bool) error {
	if to == c.lastTarget && c.session.Reaches(string(to)) {
		return nil // the session judges each message
	}
	if err := c.session.Allow(wire.MaySend, string(to)); err != nil || reply {
		return err
	}
	wait := homeWait
	if to == c.lastTarget { // it is no typing error, and its home may be restarting
		wait = roomWait
	}
	ctx, cancel := context.WithTimeout(c.ctx, wait)
	defer cancel()
	c.lastTarget = to // or else the connection ends
	return session.Plain(c.node.WaitHome(ctx, to))
}
