package xmpp

import (
	"cmp"
	"context"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"

	"mellium.im/xmpp/jid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// readStanzas reads until the XMPP stream ends. Anything that must be written in answer is
// queued as an arrival, so that it is written only after the earlier messages are stored.
func (c *client) readStanzas(ctx context.Context) error {
	for {
		e, err := c.read()
		if err != nil {
			return bridge.MaybeRefused(err)
		}
		arrivals, err := c.handleElement(e)
		if err != nil {
			return err
		}
		if e.XMLName == (xml.Name{Space: nsManagement, Local: "r"}) {
			arrivals = c.reply(c.acknowledgement())
		} else if n := len(arrivals); n > 0 && c.counting && arrivals[n-1].Ack == nil {
			arrivals[n-1].Ack = c.reply(c.acknowledgement())[0].Ack
		}
		for _, a := range arrivals {
			c.importer.Add(ctx, a)
		}
	}
}

// acknowledgement returns the element that acknowledges every stanza read so far.
func (c *client) acknowledgement() *element {
	return &element{XMLName: xml.Name{Space: nsManagement, Local: "a"}, Handled: strconv.FormatUint(uint64(c.handled), 10)}
}

func (c *client) reply(e *element) []bridge.Arrival {
	return []bridge.Arrival{{Ack: func() error { return c.send(e) }}}
}

func (c *client) handleElement(e *element) ([]bridge.Arrival, error) {
	if !e.is("message") && !e.is("presence") && !e.is("iq") {
		if e.XMLName == (xml.Name{Space: nsManagement, Local: "enabled"}) {
			c.counting, c.handled = true, 0
		}
		return nil, nil
	}
	c.handled++
	e.From = cmp.Or(e.From, c.self.Bare().String())
	from, _ := jid.Parse(e.From) // one that the library cannot read is nobody in particular
	switch {
	case e.is("iq"):
		return c.handleQuery(e, from), nil
	case e.is("presence"):
		return c.handlePresence(e, from)
	}
	return c.handleMessage(e, from), nil
}

func (c *client) handleQuery(e *element, from jid.JID) []bridge.Arrival {
	ownRoster := e.Roster != nil && from.Equal(c.self.Bare())
	if ownRoster {
		for _, item := range e.Roster.Items {
			if j, err := jid.Parse(item.JID); err == nil {
				c.contacts[bare(j)] = item.Subscription != "remove"
			}
		}
	}
	switch {
	case e.Type != "get" && e.Type != "set":
		c.answer(e, from)
		return nil
	case ownRoster || e.has(pingName):
		return c.reply(&element{XMLName: e.XMLName, ID: e.ID, To: e.From, Type: "result"})
	}
	return c.refuse(e)
}

func (c *client) refuse(e *element) []bridge.Arrival {
	condition := child{XMLName: xml.Name{Space: "urn:ietf:params:xml:ns:xmpp-stanzas", Local: "service-unavailable"}}
	return c.reply(&element{XMLName: e.XMLName, ID: e.ID, To: e.From, Type: "error", Error: &failure{"cancel", []child{condition}}})
}

func (c *client) handlePresence(e *element, from jid.JID) ([]bridge.Arrival, error) {
	_, isRoom := c.rooms[bare(from)]
	switch own := isRoom && e.Occupant.has(codeSelf); {
	case own && e.Type == "unavailable":
		return nil, fmt.Errorf("the bridge was put out of the room %s", bare(from))
	case own || isRoom && e.Type == "error":
		c.rooms[bare(from)] = from.Resourcepart()
		c.answer(e, from)
		return nil, nil
	case isRoom || !c.contacts[bare(from)] || e.Type != "" && e.Type != "unavailable":
		return nil, nil
	}
	return arrivalsFor(e, c.targets(presencePrefix, from), func() (*codec.Message, error) {
		m := codec.Text(e.Status)
		m.Persistent = true
		m.SetProperty(presenceProperty, codec.StringValue(cmp.Or(e.Type, e.Show, "available")))
		return m, nil
	}), nil
}

func (c *client) handleMessage(e *element, from jid.JID) []bridge.Arrival {
	nick, isRoom := c.rooms[bare(from)]
	switch {
	case e.Type == "error":
		if c.answer(e, from) || !slices.ContainsFunc(c.cfg.Out, func(r gateway.Out) bool { return r.To == chatPrefix+anyone || r.To == chatPrefix+bare(from) || isRoom }) {
			return nil
		}
		return arrivalsFor(e, []jms.Destination{""}, func() (*codec.Message, error) {
			return nil, fmt.Errorf("a message that had been confirmed has bounced: %w", e.refusal())
		})
	case len(e.Body) == 0: // a typing notice, a receipt or a room's subject
		return nil
	case e.Type == "groupchat":
		if !isRoom || from.Resourcepart() == nick {
			return nil
		}
		return arrivalsFor(e, c.targets(roomPrefix, from), e.message)
	}
	targets := c.targets(chatPrefix, from)
	if len(targets) == 0 {
		c.link.Drop()
		return c.refuse(e)
	}
	return arrivalsFor(e, targets, e.message)
}

// targets returns the destinations to which the routes take a stanza from an address.
func (c *client) targets(prefix string, from jid.JID) (targets []jms.Destination) {
	for _, route := range c.cfg.In {
		if (route.From == prefix+anyone || route.From == prefix+bare(from)) && !slices.Contains(targets, route.To) {
			targets = append(targets, route.To)
		}
	}
	return targets
}

func arrivalsFor(e *element, targets []jms.Destination, message func() (*codec.Message, error)) (arrivals []bridge.Arrival) {
	for _, to := range targets {
		a := bridge.Arrival{To: to, ViaOutbox: true, Original: func() ([]mapping.Header, []byte) {
			return []mapping.Header{{Name: fromProperty, Value: e.From}}, []byte(e.Raw)
		}}
		a.Message, a.Unfit = message()
		if a.Unfit == nil {
			a.Message.SetProperty(fromProperty, codec.StringValue(e.From))
		}
		arrivals = append(arrivals, a)
	}
	return arrivals
}

// message maps a message stanza that has a body.
func (e *element) message() (*codec.Message, error) {
	var list []mapping.Header
	if e.Headers != nil {
		for _, h := range e.Headers.List {
			list = append(list, mapping.Header(h))
		}
	}
	m, err := mapping.FromHeaders(list, []byte(e.Body[0]), "text", true)
	if err != nil {
		return nil, err
	}
	// A sender must not choose whom a forwarded copy goes to.
	m.DeleteProperty(toProperty)
	m.CorrelationID = e.Thread
	if e.Subject != nil {
		m.SetProperty(subjectProperty, codec.StringValue(*e.Subject))
	}
	return m, nil
}
