package xmpp

import (
	"context"
	"crypto/rand"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"mellium.im/xmpp/jid"

	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
)

const (
	// answerTimeout is long enough for a server that must first connect to another server.
	answerTimeout = 2 * time.Minute
	pingInterval  = 30 * time.Second
)

var pingName = xml.Name{Space: "urn:xmpp:ping", Local: "ping"}

// A client is one session of a bridge, which all its routes share.
type client struct {
	*xmlStream
	cfg      *gateway.Config
	link     *bridge.Link
	importer *bridge.Importer
	// sending is held by the route whose messages the server has yet to read.
	sending *semaphore.Weighted

	// These belong to the goroutine that reads.
	counting bool
	handled  uint32
	contacts map[string]bool
	rooms    map[string]string // the bridge's nick in each, once it is known

	mu      sync.Mutex
	waiting map[string]question // by id
}

// A question is a stanza that awaits an answer, or may draw an error.
type question struct {
	to     jid.JID
	answer chan *element
}

func newClient(s *xmlStream, cfg *gateway.Config, l *bridge.Link, importer *bridge.Importer) *client {
	c := &client{
		xmlStream: s, cfg: cfg, link: l, importer: importer, sending: semaphore.NewWeighted(1),
		contacts: map[string]bool{}, rooms: map[string]string{}, waiting: map[string]question{},
	}
	for _, room := range c.addresses(roomPrefix) {
		c.rooms[room] = ""
	}
	return c
}

// addresses returns the addresses with a prefix that the routes name, without that prefix.
func (c *client) addresses(prefix string) (names []string) {
	add := func(address string) {
		if name, found := strings.CutPrefix(address, prefix); found && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, route := range c.cfg.In {
		add(route.From)
	}
	for _, route := range c.cfg.Out {
		add(route.To)
	}
	return names
}

// run serves the routes until one of them fails or ctx ends, and then ends the XMPP stream.
func (c *client) run(ctx context.Context, exporters []*bridge.Exporter, hangUp func()) error {
	ctx, fail := context.WithCancelCause(ctx)
	var reading, moving sync.WaitGroup
	reading.Go(func() { fail(c.readStanzas(ctx)) })
	moving.Go(func() {
		if err := c.goOnline(ctx); err != nil {
			fail(err)
			return
		}
		c.link.Up()
		for _, e := range exporters {
			moving.Go(func() {
				fail(c.link.Export(ctx, e, func(ctx context.Context, batch []*bridge.Parcel) error { return c.publish(ctx, e.To, batch) }))
			})
		}
		fail(c.keepAlive(ctx))
	})
	<-ctx.Done()
	defer time.AfterFunc(time.Second, hangUp).Stop()
	moving.Wait()
	c.importer.Leave()
	_ = c.write([]byte("</stream:stream>")) // it is only a courtesy
	reading.Wait()
	return context.Cause(ctx)
}

// goOnline makes the account available, and joins its rooms.
func (c *client) goOnline(ctx context.Context) error {
	if c.managed {
		if err := c.send(&element{XMLName: xml.Name{Space: nsManagement, Local: "enable"}}); err != nil {
			return err
		}
	}
	if _, err := c.ask(ctx, c.self.Bare(), &element{XMLName: named("iq"), Type: "get", Roster: new(roster)}); err != nil {
		return err
	}
	presence := &element{XMLName: named("presence")}
	if !slices.ContainsFunc(c.cfg.In, func(r gateway.In) bool { return strings.HasPrefix(r.From, chatPrefix) }) {
		presence.Priority = "-1" // which leaves the account's messages to its other clients
	}
	err := c.send(presence)
	for _, contact := range c.addresses(presencePrefix) {
		if err == nil && contact != anyone {
			err = c.send(&element{XMLName: named("presence"), Type: "subscribe", To: contact})
		}
	}
	for _, room := range c.addresses(roomPrefix) {
		if err == nil {
			err = c.join(ctx, room)
		}
	}
	return err
}

func (c *client) join(ctx context.Context, room string) error {
	occupant, err := jid.Parse(room + "/" + c.cfg.Name)
	if err != nil {
		return fmt.Errorf("the bridge's name cannot be a nick: %w", err)
	}
	const noHistory = `<x xmlns="http://jabber.org/protocol/muc"><history maxchars="0"/></x>`
	answer, err := c.ask(ctx, occupant, &element{XMLName: named("presence"), Raw: noHistory})
	if err == nil && answer.Occupant.has(codeCreated) { // it is locked until it is set up
		const defaults = `<query xmlns="http://jabber.org/protocol/muc#owner"><x xmlns="jabber:x:data" type="submit"/></query>`
		answer, err = c.ask(ctx, occupant.Bare(), &element{XMLName: named("iq"), Type: "set", Raw: defaults})
	}
	if err == nil && answer.Type == "error" {
		err = fmt.Errorf("joining a room: %w", answer.refusal())
	}
	return err
}

func (c *client) keepAlive(ctx context.Context) error {
	for tick := time.Tick(pingInterval); ; {
		select {
		case <-tick:
		case <-ctx.Done():
			return ctx.Err()
		}
		if _, err := c.ping(ctx, c.self.Domain()); err != nil {
			return err
		}
		// A room that has restarted has forgotten the bridge, and does not say so.
		for _, room := range c.addresses(roomPrefix) {
			if err := c.checkInRoom(ctx, room); err != nil {
				return err
			}
		}
	}
}

// checkInRoom fails if the bridge is no longer in a room. It uses the self-ping of XEP-0410.
func (c *client) checkInRoom(ctx context.Context, room string) error {
	answer, err := c.ping(ctx, jid.MustParse(room+"/"+c.cfg.Name)) // join has parsed it
	if err == nil && answer.Error != nil && slices.ContainsFunc(answer.Error.Conditions, func(c child) bool {
		return c.XMLName.Local == "not-acceptable" || c.XMLName.Local == "item-not-found"
	}) {
		err = fmt.Errorf("the bridge is no longer in the room %s", room)
	}
	return err
}

func (c *client) ping(ctx context.Context, to jid.JID) (*element, error) {
	return c.ask(ctx, to, &element{XMLName: named("iq"), Type: "get", Others: []child{{XMLName: pingName}}})
}

// ask sends a stanza, and returns the answer, which may be a stanza of the type error.
func (c *client) ask(ctx context.Context, to jid.JID, e *element) (*element, error) {
	answer, forget := c.expect(to, e)
	defer forget()
	ctx, cancel := context.WithTimeoutCause(ctx, answerTimeout, errNoAnswer)
	defer cancel()
	defer time.AfterFunc(answerTimeout+time.Second, func() { _ = c.conn.Close() }).Stop() // for a write that is stuck
	_ = c.send(e)                                                                         // the reader will have the cause of a failure
	select {
	case a := <-answer:
		return a, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for %s: %w", to, context.Cause(ctx))
	}
}

var errNoAnswer = errors.New("no answer in time")

// expect gives e an id and an address, and returns the channel on which an answer to e will
// arrive.
func (c *client) expect(to jid.JID, e *element) (_ <-chan *element, forget func()) {
	e.ID, e.To = rand.Text(), to.String()
	q := question{to, make(chan *element, 1)}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting[e.ID] = q
	return q.answer, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.waiting, e.ID)
	}
}

// answer reports whether e answers a question, and if so passes e to the goroutine that asked.
// The presence with which a room answers a request to join need not have the request's id.
func (c *client) answer(e *element, from jid.JID) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	q, found := c.waiting[e.ID]
	if !found && e.is("presence") {
		for _, other := range c.waiting {
			if other.to.Resourcepart() == c.cfg.Name && bare(other.to) == bare(from) {
				q, found = other, true
			}
		}
	}
	if found {
		select {
		case q.answer <- e:
		default:
		}
	}
	return found
}
