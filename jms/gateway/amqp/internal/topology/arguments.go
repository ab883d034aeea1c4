package topology

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
)

// The arguments of a queue that have an effect.
const (
	expires            = "x-expires"
	messageTTL         = "x-message-ttl"
	deadLetterExchange = "x-dead-letter-exchange"
	deadLetterKey      = "x-dead-letter-routing-key"
	deadLetterStrategy = "x-dead-letter-strategy"
	maxLength          = "x-max-length"
	maxLengthBytes     = "x-max-length-bytes"
	maxPriority        = "x-max-priority"
	overflow           = "x-overflow"
	singleActive       = "x-single-active-consumer"
	deliveryLimit      = "x-delivery-limit"
	queueType          = "x-queue-type"
)

// The types of queue.
const (
	classic = "classic"
	quorum  = "quorum"
	stream  = "stream"
)

// argumentsOf lists the arguments that each type of queue takes, in the order in which a
// second declaration is compared with the first. The names that have no constant are hints
// about storage or placement: they are checked and compared, and change nothing.
var argumentsOf = map[string][]string{
	classic: {
		expires, messageTTL, deadLetterExchange, deadLetterKey, maxLength, maxLengthBytes, maxPriority, overflow,
		"x-queue-mode", "x-queue-version", singleActive, queueType, "x-queue-master-locator", "x-queue-leader-locator",
		deliveryLimit,
	},
	quorum: {
		deadLetterExchange, deadLetterKey, deadLetterStrategy, expires, maxLength, maxLengthBytes,
		"x-max-in-memory-length", "x-max-in-memory-bytes", overflow, singleActive, queueType,
		"x-quorum-initial-group-size", deliveryLimit, messageTTL, "x-queue-leader-locator",
	},
	stream: {"x-max-age", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes", "x-initial-cluster-size"},
}

// A check returns what is wrong with a value, in RabbitMQ's notation, or nothing.
type check func(value) (fault string)

// checks are in the order in which they are made.
var checks = []struct {
	name  string
	check check
}{
	{expires, integerIn(1, envelope.MaxTimeToLive, "{value_too_large,%d}")},
	{messageTTL, integerIn(0, envelope.MaxTimeToLive, "{value_too_large,%d}")},
	{deadLetterExchange, shortString},
	{deadLetterKey, shortString},
	{deadLetterStrategy, oneOf("invalid_dlx_strategy", "at-most-once", atLeastOnce)},
	{maxLength, atLeast(0)},
	{maxLengthBytes, atLeast(0)},
	{"x-max-in-memory-length", atLeast(0)},
	{"x-max-in-memory-bytes", atLeast(0)},
	{maxPriority, integerIn(0, math.MaxUint8, "{max_value_exceeded,%d}")},
	{overflow, oneOf("invalid_overflow", dropHead, rejectPublish, rejectPublishDLX)},
	{"x-queue-mode", queueMode},
	{"x-queue-version", queueVersion},
	{singleActive, ofKind(boolKind)},
	{"x-quorum-initial-group-size", atLeast(1)},
	{"x-queue-leader-locator", oneOf("invalid_queue_locator_arg", "client-local", "balanced", "random", "least-leaders", "min-masters")},
	{"x-queue-master-locator", shortString},
	{deliveryLimit, atLeast(math.MinInt64)},
}

func invalidArgument(name, label, fault string) error {
	return protocol.PreconditionFailed.Errorf("invalid arg '%s' for %s: %s", name, label, fault)
}

// typeOf returns the type of queue that some arguments ask for.
func typeOf(arguments protocol.Table) value {
	// RabbitMQ's own exports of definitions have "undefined" for no type.
	if v := valueIn(arguments, queueType); v.given() && v != stringValue("undefined") {
		return v
	}
	return stringValue(classic)
}

// checkArguments checks the arguments of a new queue.
func checkArguments(arguments protocol.Table, label string) error {
	typ := typeOf(arguments)
	taken := argumentsOf[typ.text]
	switch {
	case typ.kind != stringKind:
		return invalidArgument(queueType, label, ofKind(stringKind)(typ))
	case taken == nil:
		return invalidArgument(queueType, label, `"unsupported queue type '`+typ.text+`'"`)
	case typ.text == stream:
		return invalidArgument(queueType, label, "Skein does not support streams: use classic or quorum")
	}
	for _, c := range checks {
		v := valueIn(arguments, c.name)
		if !v.given() || !slices.Contains(taken, c.name) {
			continue
		}
		fault := c.check(v)
		if c.name == deadLetterKey && !valueIn(arguments, deadLetterExchange).given() {
			fault = cmp.Or(fault, "routing_key_but_no_dlx_defined")
		}
		if fault != "" {
			return invalidArgument(c.name, label, fault)
		}
	}
	for _, f := range arguments {
		for _, names := range argumentsOf {
			if slices.Contains(names, f.Name) && !slices.Contains(taken, f.Name) {
				return protocol.PreconditionFailed.Errorf("invalid arg '%s' for %s of queue type rabbit_%s_queue", f.Name, label, typ.text)
			}
		}
	}
	return nil
}

func ofKind(kind string) check {
	return func(v value) string {
		if v.kind != kind {
			return "{unacceptable_type," + v.kind + "}"
		}
		return ""
	}
}

// shortString checks a name or a key. A longer string could match nothing that a client can
// declare or bind.
func shortString(v value) string {
	if v.kind == stringKind && len(v.text) > protocol.MaxShort {
		return fmt.Sprintf("it has %d bytes, and the limit is %d", len(v.text), protocol.MaxShort)
	}
	return ofKind(stringKind)(v)
}

func oneOf(fault string, choices ...string) check {
	return func(v value) string {
		if v.kind == stringKind && !slices.Contains(choices, v.text) {
			return fault
		}
		return ofKind(stringKind)(v)
	}
}

func atLeast(least int64) check { return integerIn(least, math.MaxInt64, "") }

// integerIn returns a check of an integer's range. Its faults are worded for a least value of
// 1, of 0, or of math.MinInt64.
func integerIn(least, most int64, tooLarge string) check {
	return func(v value) string {
		switch n, ok := v.integer(); {
		case !ok:
			return `"expected integer, got ` + v.kind + `"`
		case n > most:
			return fmt.Sprintf(tooLarge, n)
		case n >= least:
			return ""
		case n == 0:
			return "{value_zero,0}"
		}
		return "{value_negative," + v.text + "}"
	}
}

func queueMode(v value) string {
	return oneOf(`"unsupported queue mode '`+v.text+`'"`, "default", "lazy")(v)
}

func queueVersion(v value) string {
	fault := atLeast(0)(v)
	if fault == "" && v.text != "1" && v.text != "2" {
		return `"unsupported queue version '` + v.text + `'"`
	}
	return fault
}
