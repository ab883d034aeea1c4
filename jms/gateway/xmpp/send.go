package xmpp

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mellium.im/xmpp/jid"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// The properties that stand for parts of a stanza.
const (
	fromProperty     = "xmpp_from"
	toProperty       = "xmpp_to"
	subjectProperty  = "xmpp_subject"
	presenceProperty = "xmpp_presence"
)

const (
	// maxStanza is the default limit of Prosody and of ejabberd.
	maxStanza = 256 << 10
	// A step is what is written before the bridge waits for a confirmation, and ends at
	// stepBytes. Servers limit how fast they read from a client, Prosody to 10 kB/s, and a
	// ping is read only after all that was written before it.
	stepBytes = 16 << 10
)

// A flight is a parcel that has been written.
type flight struct {
	*bridge.Parcel
	domain jid.JID
	bounce <-chan *element
	forget func() // ends the wait for a bounce
}

// writeStep writes the first parcels of a batch, and waits until the account's server has read
// them. Only one route writes a step at a time, so that no ping waits behind more than one
// step. The caller must call each flight's forget, even after an error.
func (c *client) writeStep(ctx context.Context, address string, batch []*bridge.Parcel) (flights []flight, _ error) {
	if err := c.sending.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.sending.Release(1)
	var step []byte
	for _, p := range batch {
		if len(step) >= stepBytes {
			break
		}
		to, e, err := stanzaOf(p.Message, address)
		p.Unfit = err
		if err != nil {
			continue
		}
		bounce, forget := c.expect(to, e)
		data, err := xml.Marshal(e)
		p.Unfit = err
		if len(data) > maxStanza {
			p.Unfit = fmt.Errorf("its stanza has %d bytes, and the limit is %d", len(data), maxStanza)
		}
		if p.Unfit != nil {
			forget()
			continue
		}
		flights, step = append(flights, flight{p, to.Domain(), bounce, forget}), append(step, data...)
	}
	_ = c.write(step) // the reader will have the cause of a failure
	_, err := c.ping(ctx, c.self.Domain())
	return flights, err
}

// publish sends one step of a batch, and pings each domain that the step went to. Stanzas keep
// their order, so the answer to the ping comes after any bounce, and confirms the messages
// that did not bounce.
func (c *client) publish(ctx context.Context, address string, batch []*bridge.Parcel) error {
	flights, err := c.writeStep(ctx, address, batch)
	for _, f := range flights {
		defer f.forget()
	}
	if err != nil {
		return err
	}
	var failure error
	pinged := map[string]bool{c.self.Domain().String(): true}
	for _, f := range flights {
		if !pinged[f.domain.String()] {
			if _, err := c.ping(ctx, f.domain); errors.Is(err, errNoAnswer) {
				return bridge.MaybeRefused(err)
			} else if err != nil {
				return err
			}
			pinged[f.domain.String()] = true
		}
		select {
		case e := <-f.bounce:
			if room, isRoom := strings.CutPrefix(address, roomPrefix); isRoom {
				if err := c.checkInRoom(ctx, room); err != nil {
					return err
				}
			}
			if e.Error != nil && e.Error.Type == "wait" {
				failure = bridge.MaybeRefused(e.refusal())
			} else {
				f.Unfit = e.refusal()
			}
		default:
			f.Confirmed = true
		}
	}
	return failure
}

// stanzaOf maps a message for a route's address.
func stanzaOf(m *codec.Message, address string) (to jid.JID, e *element, err error) {
	e = &element{XMLName: named("message"), Type: "groupchat", Thread: m.CorrelationID, Headers: new(headers)}
	name, isRoom := strings.CutPrefix(address, roomPrefix)
	if !isRoom {
		e.Type, name = "chat", strings.TrimPrefix(address, chatPrefix)
	}
	if name == anyone {
		name, _ = m.Property(toProperty).AsString()
	}
	if to, err = jid.Parse(strings.TrimSpace(name)); err != nil {
		return to, nil, fmt.Errorf("its property %s is %.80q, which is no address", toProperty, name)
	}
	body, err := mapping.BodyOf(m)
	switch {
	case err != nil:
		return to, nil, err
	case m.Kind() == codec.KindBytes || len(body.Data) == 0:
		return to, nil, errors.New("XMPP carries no body of bytes, and none that is empty")
	case !isXML(string(body.Data)):
		return to, nil, errors.New("its body has a control character, which XML cannot carry")
	}
	e.Body = []string{string(body.Data)}
	if subject, err := m.Property(subjectProperty).AsString(); err == nil {
		e.Subject = &subject
	}
	for _, h := range mapping.Headers(m, &body) {
		if !isXML(h.Name) || !isXML(h.Value) {
			return to, nil, fmt.Errorf("the header %.80q has a control character, which XML cannot carry", h.Name)
		}
		if !slices.Contains([]string{fromProperty, toProperty, subjectProperty, "correlation-id"}, h.Name) {
			e.Headers.List = append(e.Headers.List, header(h))
		}
	}
	return to, e, nil
}

// isXML reports whether XML 1.0 can hold text. Package xml would silently replace
// what it cannot.
func isXML(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool {
		return r < ' ' && r != '\t' && r != '\n' && r != '\r' || r == 0xFFFE || r == 0xFFFF
	})
}
