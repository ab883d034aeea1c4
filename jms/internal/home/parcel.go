package home

import (
	"errors"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A parcel is a message that has come to be stored.
type parcel struct {
	envelope    []byte
	message     *codec.Message
	destination string
	// key is the topic's name, or the routing key for an exchange.
	key     string
	refusal error
}

// unpack checks the messages of a send or a commit.
func (p *Peer) unpack(op *wire.Op) ([]parcel, error) {
	switch {
	case !wire.ValidID(op.Stream) || op.Seq == 0 || op.Seq >= 1<<seqBits:
		return nil, errors.New("a send needs a stream of 1 to 64 letters, digits, hyphens or underscores, and a seq from 1")
	case op.Post && !p.link.Self:
		return nil, wire.Denied.Errorf("a node's outbox is its own")
	case op.Size() > wire.MaxBytes:
		return nil, wire.Invalid.Errorf("%d bytes in one operation, and the limit is %d", op.Size(), wire.MaxBytes)
	}
	parcels := make([]parcel, len(op.Payloads))
	var allowed struct{ given, clean string } // the last, which most often comes again
	for i, envelope := range op.Payloads {
		c := &parcels[i]
		c.envelope = envelope
		if c.message, c.refusal = codec.Unmarshal(envelope); c.refusal != nil {
			continue
		}
		if given := c.message.Destination; given == allowed.given && given != "" {
			c.destination = allowed.clean
		} else if c.destination, c.refusal = wire.CleanTarget(given); c.refusal == nil {
			if c.refusal = p.allow(wire.MaySend, c.destination); c.refusal == nil {
				allowed.given, allowed.clean = given, c.destination
			}
		}
		if c.refusal == nil && p.home.cfg.Intercept != nil && !op.Post {
			c.refusal = p.intercept(c)
		}
		if c.refusal == nil {
			c.refusal = c.findKey()
		}
	}
	return parcels, nil
}

// intercept lets the user's hook change c, or refuse it.
func (p *Peer) intercept(c *parcel) (err error) {
	if err := p.home.cfg.Intercept(p.link, c.destination, c.message); err != nil {
		return wire.Rejected.Errorf("node %s rejected the message: %v", p.home.id, err)
	}
	if c.destination, err = wire.CleanTarget(c.message.Destination); err == nil {
		c.envelope, err = codec.Marshal(c.message)
	}
	if err == nil && len(c.envelope) > wire.MaxBytes {
		err = errors.New("it is too large")
	}
	if err != nil {
		return wire.Rejected.Errorf("node %s changed the message, and cannot store the result: %v", p.home.id, err)
	}
	return nil
}

func (c *parcel) findKey() (err error) {
	var prefix string
	if prefix, c.key = wire.Split(c.destination); prefix == wire.ExchangePrefix {
		c.key, err = wire.CleanKey(c.message.RoutingKey)
	}
	return err
}
