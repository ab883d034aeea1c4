package amqp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/rabbitmq/amqp091-go"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

const (
	// maxShort bounds AMQP's short strings. The library breaks the connection on a
	// longer one, so they are checked here.
	maxShort = mapping.MaxShort
	// maxHeaders is what the library can read back.
	maxHeaders = 8192

	routingKeyHeader = "skein_routing_key"

	contentEncoding, appID, userID = "content-encoding", "app-id", "user-id"
)

// reserved are the headers that are no properties. RabbitMQ routes by CC and BCC.
var reserved = []string{"CC", "BCC", mapping.TimestampMillis}

func target(route *gateway.Out, m *codec.Message) (exchange, key string) {
	if queue, isQueue := strings.CutPrefix(route.To, queuePrefix); isQueue {
		return "", queue
	}
	return strings.TrimPrefix(route.To, exchangePrefix), cmp.Or(route.Key, m.RoutingKey, jms.Destination(m.Destination).Name())
}

// publishing maps m, whose headers must fit in one frame.
func publishing(m *codec.Message, key string, frameSize int) (amqp091.Publishing, error) {
	body, err := mapping.BodyOf(m)
	if err != nil {
		return amqp091.Publishing{}, err
	}
	out := amqp091.Publishing{
		Headers: amqp091.Table{}, Body: body.Data, ContentType: body.Type, DeliveryMode: amqp091.Transient, Priority: uint8(m.Priority()),
		MessageId: m.ID, CorrelationId: m.CorrelationID, Type: m.Type, ReplyTo: strings.TrimPrefix(m.ReplyTo, queuePrefix), Timestamp: m.Timestamp,
	}
	if m.Persistent {
		out.DeliveryMode = amqp091.Persistent
	}
	out.Expiration = mapping.TimeToLive(m)
	if !m.Timestamp.IsZero() {
		out.Headers[mapping.TimestampMillis] = m.Timestamp.UnixMilli()
	}
	extras := append(mapping.Extras(m), mapping.Field{Name: mapping.Kind, Value: &body.Kind})
	if m.RoutingKey != key {
		extras = append(extras, mapping.Field{Name: routingKeyHeader, Value: &m.RoutingKey})
	}
	for _, f := range extras {
		if *f.Value != "" {
			out.Headers[f.Name] = *f.Value
		}
	}
	addProperties(&out, m)
	return out, fits(&out, key, frameSize)
}

func addProperties(out *amqp091.Publishing, m *codec.Message) {
	for name, value := range m.Properties() {
		text, err := value.AsString()
		switch {
		case err == nil && name == mapping.ContentType:
		case err == nil && name == contentEncoding:
			out.ContentEncoding = text
		case err == nil && name == appID:
			out.AppId = text
		default: // a user-id too, since the broker takes only the bridge's own
			out.Headers[mapping.HeaderName(name, slices.Contains(reserved, name))], _ = value.Any()
		}
	}
}

func fits(out *amqp091.Publishing, key string, frameSize int) error {
	size := 64
	for _, field := range [][2]string{
		{"id", out.MessageId}, {"correlation id", out.CorrelationId}, {"type", out.Type}, {"reply-to", out.ReplyTo},
		{"routing key", key}, {mapping.ContentType, out.ContentType}, {contentEncoding, out.ContentEncoding}, {appID, out.AppId},
	} {
		if size += 1 + len(field[1]); len(field[1]) > maxShort {
			return fmt.Errorf("its %s has %d bytes, and AMQP's limit is %d", field[0], len(field[1]), maxShort)
		}
	}
	for name, value := range out.Headers {
		if size += len(name) + 10; len(name) > maxShort {
			return fmt.Errorf("the name of the property %.40q is over AMQP's limit of %d bytes", name, maxShort)
		}
		switch v := value.(type) {
		case string:
			size += len(v)
		case []byte:
			size += len(v)
		case float64:
			if math.IsNaN(v) || math.IsInf(v, 0) {
				return fmt.Errorf("the property %.40q is %v, which RabbitMQ cannot read", name, v)
			}
		}
	}
	if size > frameSize || len(out.Headers) > maxHeaders {
		return fmt.Errorf("its %d headers take %d bytes, and the limits are %d and %d", len(out.Headers), size, maxHeaders, frameSize)
	}
	return nil
}

func arrival(d *amqp091.Delivery, to jms.Destination) bridge.Arrival {
	a := bridge.Arrival{To: to, Redelivered: d.Redelivered, Ack: func() error { return d.Ack(false) }}
	a.Message, a.Unfit = message(d)
	a.Original = func() (headers []mapping.Header, _ []byte) {
		add := func(name, value string) {
			if value != "" {
				headers = append(headers, mapping.Header{Name: name, Value: value})
			}
		}
		for name, value := range map[string]string{
			"message-id": d.MessageId, "correlation-id": d.CorrelationId, "type": d.Type, "reply-to": d.ReplyTo, "routing-key": d.RoutingKey,
			mapping.ContentType: d.ContentType, contentEncoding: d.ContentEncoding, appID: d.AppId, userID: d.UserId,
		} {
			add(name, value)
		}
		for name, value := range d.Headers {
			add(name, fmt.Sprint(value))
		}
		return headers, d.Body
	}
	return a
}

func message(d *amqp091.Delivery) (*codec.Message, error) {
	body := mapping.Body{Data: d.Body, Type: d.ContentType}
	body.Kind, _ = d.Headers[mapping.Kind].(string)
	m, err := body.Message()
	if err != nil {
		return nil, err
	}
	m.ID, m.CorrelationID, m.Type, m.RoutingKey, m.Timestamp = d.MessageId, d.CorrelationId, d.Type, d.RoutingKey, d.Timestamp
	m.Persistent = d.DeliveryMode == amqp091.Persistent
	m.SetPriority(min(int(d.Priority), 9))
	if m.ReplyTo = d.ReplyTo; m.ReplyTo != "" && mapping.Path(m.ReplyTo) == m.ReplyTo {
		m.ReplyTo = queuePrefix + m.ReplyTo
	}
	m.Expiration = mapping.Expiration(d.Expiration)
	fields := append(mapping.Extras(m), mapping.Field{Name: routingKeyHeader, Value: &m.RoutingKey})
	for name, field := range d.Headers {
		text, isText := field.(string)
		if millis, isInt := field.(int64); isInt && name == mapping.TimestampMillis {
			m.Timestamp = time.UnixMilli(millis)
		} else if field != nil && name != mapping.Kind && (!isText || !mapping.Set(fields, name, text)) {
			value, err := property(field)
			if err != nil {
				return nil, fmt.Errorf("the header %.80q: %w", name, err)
			}
			m.SetProperty(mapping.PropertyName(name), value)
		}
	}
	for name, value := range map[string]string{contentEncoding: d.ContentEncoding, appID: d.AppId, userID: d.UserId} {
		if value != "" {
			m.SetProperty(name, codec.StringValue(value))
		}
	}
	return m, nil
}

// property maps a field of a table. One that is nested, as RabbitMQ's x-death is,
// becomes JSON.
func property(field any) (codec.Value, error) {
	switch v := field.(type) {
	case bool:
		return codec.BoolValue(v), nil
	case int8, uint8, int16, uint16, int32, uint32, int64:
		n, err := strconv.ParseInt(fmt.Sprint(v), 10, 64)
		return codec.IntValue(n), err
	case float32:
		return codec.FloatValue(float64(v)), nil
	case float64:
		return codec.FloatValue(v), nil
	case time.Time:
		return codec.IntValue(v.UnixMilli()), nil
	case amqp091.Decimal:
		return codec.FloatValue(float64(v.Value) / math.Pow10(int(v.Scale))), nil
	case []byte:
		return codec.BytesValue(v), nil
	case string:
		if !utf8.ValidString(v) {
			return codec.BytesValue([]byte(v)), nil
		}
		return codec.StringValue(v), nil
	}
	text, err := json.Marshal(field)
	return codec.StringValue(string(text)), err
}
