package stomp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
	"github.com/skeinmq/skein/jms/gateway/internal/frame"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

const (
	// declaredQueue starts the path of a queue that RabbitMQ is not to declare.
	declaredQueue = "/amq/queue/"

	amqpMessageID = "amqp-message-id"
	timeToLive    = "expiration"
)

// rabbitReserved are the headers of a SEND that RabbitMQ gives a meaning, and
// ActiveMQ does not. Most are settings of the queue that the SEND declares.
var rabbitReserved = []string{
	amqpMessageID, timeToLive, mapping.TimestampMillis, "user-id", "durable", "auto-delete", "exclusive", "CC", "BCC",
	"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-expires", "x-max-age", "x-max-length", "x-max-length-bytes",
	"x-max-priority", "x-message-ttl", "x-queue-name", "x-queue-type", "x-stream-filter-size-bytes", "x-stream-max-segment-size-bytes",
}

// shortFields are the headers that become short strings of AMQP.
var shortFields = []string{mapping.ContentType, "content-encoding", "correlation-id", "reply-to", "type", "app-id"}

// rabbitMQ is the dialect of RabbitMQ's STOMP plugin, whose headers are the fields of
// AMQP. Its version is empty if the broker hides that.
type rabbitMQ struct{ version string }

// isUnknownVirtualHost reports whether RabbitMQ has refused a login for its host
// header. STOMP has a client put the host's name there, which RabbitMQ takes for the
// name of a virtual host.
func isUnknownVirtualHost(err error) bool {
	refusal, _ := errors.AsType[brokerError](err)
	return strings.Contains(string(refusal), "Virtual host")
}

func (rabbitMQ) headers(m *codec.Message, body *mapping.Body) (headers []mapping.Header, _ error) {
	add := func(name, value string) { headers = append(headers, mapping.Header{Name: name, Value: value}) }
	for _, h := range mapping.Headers(m, body) {
		switch {
		case h.Name == "persistent" && !m.Persistent: // it would ask for a queue that is not durable
		case h.Name == "timestamp":
			add(h.Name, strconv.FormatInt(m.Timestamp.Unix(), 10))
			add(mapping.TimestampMillis, h.Value)
		case slices.Contains(rabbitReserved, h.Name):
			add(mapping.HeaderName(h.Name, true), h.Value)
		default:
			add(h.Name, h.Value)
		}
	}
	if left := mapping.TimeToLive(m); left != "" {
		add(timeToLive, left)
	}
	if len(m.ID) <= mapping.MaxShort {
		add(amqpMessageID, m.ID)
	}
	// RabbitMQ would accept headers that are too long, and then fail when it stores or
	// delivers the message.
	for _, h := range headers {
		if len(h.Name) > mapping.MaxShort {
			return nil, fmt.Errorf("the name of the property %.40q is over RabbitMQ's limit of %d bytes", h.Name, mapping.MaxShort)
		}
		if len(h.Value) > mapping.MaxShort && slices.Contains(shortFields, h.Name) {
			return nil, fmt.Errorf("its %s has %d bytes, and RabbitMQ's limit is %d", h.Name, len(h.Value), mapping.MaxShort)
		}
	}
	return headers, nil
}

func (rabbitMQ) message(f *frame.Frame) (*codec.Message, error) {
	rest := *f
	rest.Headers = slices.DeleteFunc(slices.Clone(f.Headers), func(h mapping.Header) bool {
		return slices.Contains([]string{amqpMessageID, timeToLive, "timestamp", mapping.TimestampMillis}, h.Name)
	})
	m, err := messageOf(&rest, false)
	if err != nil {
		return nil, err
	}
	m.ID = cmp.Or(m.ID, f.Get(amqpMessageID)) // message-id names only the delivery
	m.Timestamp = rabbitTimestamp(f)
	if m.Expiration.IsZero() {
		m.Expiration = mapping.Expiration(f.Get(timeToLive))
	}
	return m, nil
}

func (rabbitMQ) mayReuseID(*frame.Frame) bool { return false }

// rabbitTimestamp returns the time of a MESSAGE, or zero if it has none that makes sense.
func rabbitTimestamp(f *frame.Frame) time.Time {
	// A timestamp of this size or more is in milliseconds: as seconds it would be in the year
	// 5138. Many STOMP clients write milliseconds, and RabbitMQ passes them on.
	const leastMillis = 1e11
	if millis, err := strconv.ParseInt(f.Get(mapping.TimestampMillis), 10, 48); err == nil {
		return time.UnixMilli(millis).UTC()
	}
	switch n, err := strconv.ParseInt(f.Get("timestamp"), 10, 48); {
	case err != nil || n <= 0:
		return time.Time{}
	case n >= leastMillis:
		return time.UnixMilli(n).UTC()
	default:
		return time.Unix(n, 0).UTC()
	}
}

// makeDurable relies on RabbitMQ naming the subscription's queue after its topic and id.
func (rabbitMQ) makeDurable(subscribe *frame.Frame, clientID, _ string) {
	subscribe.Add("id", url.QueryEscape(clientID)) // an "@@" in it would spoil every ACK
	subscribe.Add("durable", "true")
	subscribe.Add("auto-delete", "false")
}

// checkSource refuses a RabbitMQ stream. It asks for an offset, which RabbitMQ accepts only
// for a stream, since version 3.10. A refusal ends the connection, so checkSource uses a
// connection of its own.
func (r rabbitMQ) checkSource(ctx context.Context, as account, path string) error {
	var major, minor int
	_, _ = fmt.Sscanf(r.version, "%d.%d", &major, &minor) // one that is unknown counts as old
	if !strings.HasPrefix(path, declaredQueue) || major < 3 || major == 3 && minor < 10 {
		return nil
	}
	return withClient(ctx, as, func(ctx context.Context, c *client) error {
		err := c.send(frame.New("SUBSCRIBE", "id", "0", "destination", path, "ack", ackIndividual, "receipt", "0",
			"prefetch-count", "1", "x-stream-offset", "next"))
		if err == nil {
			_, err = c.nextReceipt(ctx)
		}
		if refusal, _ := errors.AsType[brokerError](err); strings.Contains(string(refusal), "x-stream-offset") {
			return nil
		}
		return cmp.Or(err, bridge.StreamRefusal(path))
	})
}
