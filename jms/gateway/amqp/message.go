package amqp

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

const (
	// maxShort bounds AMQP's short strings. The library breaks the connection on a longer
	// string, so their lengths are checked here.
	maxShort = mapping.MaxShort
	// maxHeaders is the most headers that the library can read back.
	maxHeaders = 8192
)

func target(route *gateway.Out, m *codec.Message) (exchange, key string) {
	if queue, isQueue := strings.CutPrefix(route.To, queuePrefix); isQueue {
		return "", queue
	}
	return strings.TrimPrefix(route.To, exchangePrefix), cmp.Or(route.Key, m.RoutingKey, jms.Destination(m.Destination).Name())
}

// publishing maps m to the library's form. The headers must fit in one frame.
func publishing(m *codec.Message, key string, frameSize int) (amqp091.Publishing, error) {
	body, err := mapping.BodyOf(m)
	if err != nil {
		return amqp091.Publishing{}, err
	}
	b, headers := mapping.ToAMQP(nil, m, &body, key)
	out := amqp091.Publishing{
		Headers: amqp091.Table{}, Body: body.Data, ContentType: b.ContentType, ContentEncoding: b.ContentEncoding, AppId: b.AppID,
		DeliveryMode: b.DeliveryMode, Priority: b.Priority, MessageId: b.MessageID, CorrelationId: b.CorrelationID, Type: b.Type,
		Timestamp: b.Timestamp, ReplyTo: strings.TrimPrefix(m.ReplyTo, queuePrefix), Expiration: mapping.TimeToLive(m),
	}
	for _, h := range headers {
		out.Headers[h.Name], _ = h.Value.Any() // a property always has a value
	}
	return out, fits(&out, key, frameSize)
}

func fits(out *amqp091.Publishing, key string, frameSize int) error {
	size := 64
	for _, field := range [][2]string{
		{"id", out.MessageId}, {"correlation id", out.CorrelationId}, {"type", out.Type}, {"reply-to", out.ReplyTo},
		{"routing key", key}, {mapping.ContentType, out.ContentType}, {mapping.ContentEncoding, out.ContentEncoding}, {mapping.AppID, out.AppId},
	} {
		size += 1 + len(field[1])
		if len(field[1]) > maxShort {
			return fmt.Errorf("its %s has %d bytes, and AMQP's limit is %d", field[0], len(field[1]), maxShort)
		}
	}
	for name, value := range out.Headers {
		size += len(name) + 10
		if len(name) > maxShort {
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
			mapping.ContentType: d.ContentType, mapping.ContentEncoding: d.ContentEncoding, mapping.AppID: d.AppId, mapping.UserID: d.UserId,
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
	m := new(codec.Message)
	if err := body.Fill(m); err != nil {
		return nil, err
	}
	var headers []mapping.Typed
	for name, field := range d.Headers {
		value, err := property(field)
		if err != nil {
			return nil, fmt.Errorf("the header %.80q: %w", name, err)
		}
		_, isText := field.(string)
		_, isLong := field.(int64)
		headers = append(headers, mapping.Typed{Name: name, Value: value, Converted: !isText && !isLong})
	}
	b := mapping.Basic{
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, AppID: d.AppId, UserID: d.UserId, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, MessageID: d.MessageId, CorrelationID: d.CorrelationId, Type: d.Type, Timestamp: d.Timestamp,
	}
	m.RoutingKey, m.ReplyTo, m.Expiration = d.RoutingKey, d.ReplyTo, mapping.Expiration(d.Expiration)
	if m.ReplyTo != "" && mapping.Path(m.ReplyTo) == m.ReplyTo {
		m.ReplyTo = queuePrefix + m.ReplyTo
	}
	for _, p := range mapping.FromAMQP(m, m.Kind(), &b, headers) {
		m.SetProperty(p.Name, p.Value)
	}
	return m, nil
}

// property maps a field of a table to a property's value. A nested field, such as RabbitMQ's
// x-death, becomes JSON.
func property(field any) (codec.Value, error) {
	switch v := field.(type) {
	case nil:
		return codec.Value{}, nil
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
		return codec.StringValue(v), nil
	}
	text, err := json.Marshal(field)
	return codec.StringValue(string(text)), err
}
