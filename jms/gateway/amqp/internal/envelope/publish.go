package envelope

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	// MaxTimeToLive is RabbitMQ's limit: ten years, in milliseconds.
	MaxTimeToLive = 315_360_000_000
	// maxJSON bounds a body that is read as JSON. The envelope must have room for the body
	// twice, and a number can take over twice as many bytes in an envelope as in JSON.
	maxJSON = wire.MaxBytes / 4
)

// A Publication is a basic.publish with its content.
type Publication struct {
	Exchange, Key string
	// Properties is what protocol.ParseContentHeader returns. The result of Message may refer
	// to Body.
	Properties, Body []byte
	// User is who has logged in. A user_id that differs is refused.
	User string
	// ReplyQueue is the AMQP name that replaces a reply_to of ReplyTo. If it is empty,
	// such a message is refused.
	ReplyQueue string
}

// Message sets every field of m from p, and makes sure that m has an id and a timestamp. Its
// errors are of the type *protocol.Error, and are the same as RabbitMQ's.
func (p *Publication) Message(m *codec.Message) error {
	o := origin{exchange: p.Exchange, key: p.Key, arrived: time.Now().UnixMilli()}
	if err := o.Parse(string(p.Properties)); err != nil {
		return err
	}
	if err := p.check(&o); err != nil {
		return err
	}
	keys, err := o.furtherKeys()
	if err != nil {
		return err
	}
	if o.ReplyTo == ReplyTo {
		o.ReplyTo = p.ReplyQueue
	}
	if o.MessageID == "" {
		o.id = ids.Next()
	}
	o.fill(m, p.Body)
	m.Destination = o.destination()
	var few [fewHeaders]mapping.Typed
	for _, property := range o.mapTo(m, few[:]) {
		m.SetProperty(property.Name, property.Value)
	}
	var room [512]byte
	m.SetProperty(wire.AMQPProperty, codec.BytesValue(o.append(room[:0])))
	if len(keys) > 0 {
		text, _ := json.Marshal(keys) // strings cannot fail
		m.SetProperty(wire.KeysProperty, codec.StringValue(string(text)))
	}
	return nil
}

// RestartExpiry makes the time to live of a message from [Publication.Message] count from now.
func RestartExpiry(m *codec.Message) {
	var o origin
	if m.Expiration.IsZero() || !o.read(m) {
		return
	}
	o.arrived = time.Now().UnixMilli()
	var renewed codec.Message
	o.mapTo(&renewed, nil)
	m.Timestamp, m.Expiration = renewed.Timestamp, renewed.Expiration
	m.SetProperty(wire.AMQPProperty, codec.BytesValue(o.append(nil)))
}

func (p *Publication) check(o *origin) error {
	if o.Flags&protocol.HasUserID != 0 && o.UserID != p.User {
		return protocol.PreconditionFailed.Errorf("user_id property set to '%s' but authenticated user was '%s'", o.UserID, p.User)
	}
	if o.Flags&protocol.HasExpiration != 0 {
		if fault := expirationFault(o.Expiration); fault != "" {
			return protocol.PreconditionFailed.Errorf("invalid expiration '%s': %s", o.Expiration, fault)
		}
	}
	if o.ReplyTo == ReplyTo && p.ReplyQueue == "" {
		return protocol.PreconditionFailed.Errorf("fast reply consumer does not exist")
	}
	return nil
}

// expirationFault returns RabbitMQ's words for what is wrong with an expiration, or "".
func expirationFault(text string) string {
	digits := text
	if strings.HasPrefix(text, "+") || strings.HasPrefix(text, "-") {
		digits = text[1:]
	}
	leftover := strings.TrimLeft(digits, "0123456789")
	n, _ := strconv.ParseInt(text, 10, 64) // out of range, it is the nearest
	switch {
	case leftover == digits:
		return "no_integer"
	case leftover != "":
		return "{leftover_string," + strconv.Quote(leftover) + "}"
	case n < 0:
		return "{value_negative," + text + "}"
	case n > MaxTimeToLive:
		return "{value_too_large," + text + "}"
	}
	return ""
}

func (o *origin) destination() string {
	if o.exchange == "" {
		return Queue(o.key)
	}
	return Exchange(o.exchange)
}

// furtherKeys returns what wire.KeysProperty has for the headers CC and BCC.
func (o *origin) furtherKeys() (keys []string, _ error) {
	for _, name := range [...]string{cc, bcc} {
		list, found := o.header(name)
		if found && list.Kind() != protocol.KindArray {
			return nil, protocol.PreconditionFailed.Errorf("invalid message: {unacceptable_type_in_header,%q,%s}", name, list.TypeName())
		}
		for f := range list.Fields() {
			switch key, isString := f.Value.AsString(); {
			case !isString || len(key) > protocol.MaxShort:
			case o.exchange == "":
				keys = append(keys, strings.TrimPrefix(Queue(key), wire.QueuePrefix))
			default:
				keys = append(keys, Key(key))
			}
		}
	}
	return keys, nil
}

// fill makes m a message that has only a body, and records in o the body's kind and any JSON
// that must be kept. A label of a kind that does not fit the body is ignored, because RabbitMQ
// would accept the message.
func (o *origin) fill(m *codec.Message, data []byte) {
	body := mapping.Body{Data: data, Type: o.ContentType}
	if label, found := o.header(mapping.Kind); found && len(data) <= maxJSON {
		body.Kind, _ = label.AsString()
	}
	err := body.Fill(m)
	if err == nil && m.Kind() > codec.KindBytes {
		err = o.keepJSON(m, data)
	}
	if err != nil {
		body.Kind = ""
		_ = body.Fill(m) // it has no kind to fail on
	}
	o.kind = m.Kind()
}

// keepJSON keeps the JSON that m's body was read from, if m would write it in another way.
func (o *origin) keepJSON(m *codec.Message, data []byte) error {
	if _, _, err := codec.AppendHead(nil, m); err != nil {
		return err
	}
	written, err := mapping.DataOf(m)
	if err == nil && !bytes.Equal(written, data) {
		o.body = string(data)
	}
	return err
}

// ids makes the id of a message that was published without one. The id is given here, and not by
// the node, so that the origin can record it. Otherwise nothing would tell that id from one that
// a program has set later.
var ids = wire.NewIDSource()
