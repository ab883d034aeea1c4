package wire

import (
	"encoding/json"
	"time"

	"github.com/skeinmq/skein/codec"
)

// The properties that carry what AMQP has, and an envelope has not.
const (
	// AMQPProperty has, as bytes, a message's AMQP priority and then what only the
	// listener reads.
	AMQPProperty = "skein_amqp"
	// KeysProperty has further routing keys, as a JSON array. For a message to a queue
	// they are the names of further queues.
	KeysProperty = "skein_keys"
	// DeathsProperty has a JSON array of Death, the latest first.
	DeathsProperty = "skein_deaths"
)

// PriorityOf returns m's priority in a queue that has a MaxPriority. That of AMQP goes
// up to 255, and is 0 by default, where an envelope's goes up to 9, and is 4.
func PriorityOf(m *codec.Message) int {
	p := m.Priority()
	if v := m.Property(AMQPProperty); v.Type() == codec.TypeBytes {
		data, _ := v.AsBytes() // it is of that type
		if len(data) > 0 && (data[0] == 0 && p == 4 || data[0] > 9 && p == 9) {
			return int(data[0])
		}
	}
	return p
}

// The reasons for a Death, in RabbitMQ's words.
const (
	DiedRejected      = "rejected"
	DiedExpired       = "expired"
	DiedMaxLength     = "maxlen"
	DiedDeliveryLimit = "delivery_limit"
)

// A Death counts the times that one queue has sent a message to its DeadLetterExchange
// for one reason. The other fields describe the first of those times.
type Death struct {
	Queue  string    `json:"queue"`
	Reason string    `json:"reason"`
	Count  int64     `json:"count"`
	Time   time.Time `json:"time"`
	// Destination and Keys are where the message had been sent.
	Destination string   `json:"destination"`
	Keys        []string `json:"keys"`
	// First marks the message's first death of all.
	First bool `json:"first,omitempty"`
}

// ParseDeaths returns what the text of a DeathsProperty has, or nil if that cannot be read.
func ParseDeaths(text string) []Death { return parseList[Death](text) }

// FormatDeaths is the inverse of ParseDeaths.
func FormatDeaths(deaths []Death) string {
	text, _ := json.Marshal(deaths) // only a time beyond the year 9999 could fail
	return string(text)
}

// DeathsOf returns what m's DeathsProperty has, or nil if that cannot be read.
func DeathsOf(m *codec.Message) []Death { return listIn[Death](m, DeathsProperty) }

// KeysOf is the same for KeysProperty.
func KeysOf(m *codec.Message) []string { return listIn[string](m, KeysProperty) }

func listIn[T any](m *codec.Message, property string) []T {
	v := m.Property(property)
	if v.Type() != codec.TypeString {
		return nil
	}
	text, _ := v.AsString() // it is of that type
	return parseList[T](text)
}

func parseList[T any](text string) []T {
	var list []T
	if json.Unmarshal([]byte(text), &list) != nil {
		return nil
	}
	return list
}
