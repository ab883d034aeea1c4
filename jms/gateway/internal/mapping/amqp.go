package mapping

import (
	"math"
	"strconv"
	"time"

	"github.com/skeinmq/skein/codec"
)

// RabbitMQ holds messages in AMQP's form, whichever protocol brought them.
const (
	// MaxShort bounds AMQP's short strings.
	MaxShort = 255
	// TimestampMillis is RabbitMQ's header for a time that is finer than AMQP's
	// whole seconds.
	TimestampMillis = "timestamp_in_ms"
)

// TimeToLive returns AMQP's expiration for m: the milliseconds that it has left. That
// is empty if m never expires, or has more than a broker takes.
func TimeToLive(m *codec.Message) string {
	left := time.Until(m.Expiration).Milliseconds()
	if m.Expiration.IsZero() || left > math.MaxUint32 {
		return ""
	}
	return strconv.FormatInt(max(0, left), 10)
}

// Expiration returns the time at which a message expires, given the time to live with which it
// has just arrived. It returns zero for never.
func Expiration(timeToLive string) time.Time {
	millis, err := strconv.ParseUint(timeToLive, 10, 43)
	if err != nil {
		return time.Time{}
	}
	// Allow at least a second: the broker has delivered the message in time, however short its
	// time to live was.
	return time.Now().Add(max(time.Second, time.Duration(millis)*time.Millisecond))
}
