package topology

import (
	"cmp"
	"math"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// The values of x-overflow.
const (
	dropHead         = "drop-head"
	rejectPublish    = "reject-publish"
	rejectPublishDLX = "reject-publish-dlx"
)

const (
	// quorumDeliveryLimit is how often a quorum queue delivers a message again, by default.
	quorumDeliveryLimit = 20
	// These are a node's defaults, for the queues that no AMQP client declared.
	defaultDeliveries = 10
	defaultPriority   = 9
)

// queueFor returns the settings of a queue with some arguments, which have been checked.
func queueFor(arguments protocol.Table) wire.Queue {
	// In a definition zero means the default, so a limit of zero is written as negative.
	limit := func(name string) int64 {
		n, given := valueIn(arguments, name).integer()
		if given && n == 0 {
			return -1
		}
		return n
	}
	q := wire.Queue{
		KeepExpired: true, RetryDelay: -1, AckTimeout: -1, MaxDeliveries: -1,
		DeleteUnusedAfter: wire.Millis(limit(expires)),
		MaxAge:            wire.Millis(limit(messageTTL)),
		MaxLength:         limit(maxLength),
		MaxLengthBytes:    limit(maxLengthBytes),
		MaxPriority:       int(cmp.Or(limit(maxPriority), -1)),
		SingleActive:      valueIn(arguments, singleActive) == boolValue(true),
	}
	switch valueIn(arguments, overflow).text {
	case rejectPublish:
		q.Overflow = wire.RejectNew
	case rejectPublishDLX:
		q.Overflow = wire.DeadLetterNew
	}
	switch n, given := valueIn(arguments, deliveryLimit).integer(); {
	case given && n >= 0:
		q.MaxDeliveries = int(min(n, math.MaxInt32-1)) + 1
	case !given && typeOf(arguments).text == quorum:
		q.MaxDeliveries = quorumDeliveryLimit + 1
	}
	switch exchange := valueIn(arguments, deadLetterExchange); {
	case !exchange.given():
		q.DropDeadLetters = true
	case exchange.text == "":
		q.DeadLetterExchange = wire.DefaultExchange
	default:
		q.DeadLetterExchange = bareName(envelope.Exchange(exchange.text))
	}
	if key := valueIn(arguments, deadLetterKey); key.given() {
		q.DeadLetterKey, q.EmptyDeadLetterKey = envelope.Key(key.text), key.text == ""
		if q.DeadLetterExchange == wire.DefaultExchange && key.text != "" { // it is a queue's name
			q.DeadLetterKey = bareName(envelope.Queue(key.text))
		}
	}
	return q
}

// settingOf is the inverse of queueFor: it returns the value that an argument would
// need to give q its setting. It reports false for an argument that has no setting.
func settingOf(q *wire.Queue, name string) (_ value, ok bool) {
	limit := func(n int64) value {
		if n == 0 {
			return value{}
		}
		return intValue(max(n, 0))
	}
	switch name {
	case expires:
		return limit(int64(q.DeleteUnusedAfter)), true
	case messageTTL:
		return limit(int64(q.MaxAge)), true
	case maxLength:
		return limit(q.MaxLength), true
	case maxLengthBytes:
		return limit(q.MaxLengthBytes), true
	case maxPriority:
		return limit(int64(cmp.Or(q.MaxPriority, defaultPriority))), true
	case singleActive:
		return boolValue(q.SingleActive), true
	case deliveryLimit:
		return intValue(max(int64(cmp.Or(q.MaxDeliveries, defaultDeliveries))-1, -1)), true
	case overflow:
		switch q.Overflow {
		case wire.RejectNew:
			return stringValue(rejectPublish), true
		case wire.DeadLetterNew:
			return stringValue(rejectPublishDLX), true
		}
		return stringValue(dropHead), true
	case deadLetterExchange:
		if q.DeadLetterExchange == wire.DefaultExchange {
			return stringValue(""), true
		}
		return exchangeValue(q.DeadLetterExchange), true
	case deadLetterKey:
		switch {
		case q.DeadLetterKey == "" && !q.EmptyDeadLetterKey:
			return value{}, true
		case q.DeadLetterExchange == wire.DefaultExchange:
			return stringValue(envelope.Name(wire.QueuePrefix + q.DeadLetterKey)), true
		}
		return stringValue(q.DeadLetterKey), true
	}
	return value{}, false
}

// exchangeValue returns the argument for a setting that names an exchange, or none.
func exchangeValue(name string) value {
	if name == "" {
		return value{}
	}
	return stringValue(envelope.Name(wire.ExchangePrefix + name))
}
