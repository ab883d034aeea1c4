package wire

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
)

// MaxDeaths bounds the entries in a message's history of deaths, and MaxDeathKeys bounds the
// routing keys in each entry.
const (
	MaxDeaths    = 256
	MaxDeathKeys = 16
)

// The names of RabbitMQ's headers for a dead letter's first and last death start with these,
// and end in "exchange", "queue" or "reason".
const (
	FirstDeathHeaders = "x-first-death-"
	LastDeathHeaders  = "x-last-death-"
)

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
	// First is set on the earliest death in the message's history.
	First bool `json:"first,omitempty"`
}

// ParseDeaths decodes the text of a DeathsProperty. It returns nil if the text cannot be read.
func ParseDeaths(text string) []Death { return parseList[Death](text) }

// FormatDeaths is the inverse of ParseDeaths.
func FormatDeaths(deaths []Death) string {
	text, _ := json.Marshal(deaths) // only a time beyond the year 9999 could fail
	return string(text)
}

// DeathsOf returns the deaths in m's DeathsProperty, or nil if the property cannot be read.
func DeathsOf(m *codec.Message) []Death {
	deaths := ParseDeaths(listText(m, DeathsProperty))
	return deaths[:min(len(deaths), MaxDeaths)]
}

// FirstDeath returns the index of the earliest death in a history that is not empty.
func FirstDeath(deaths []Death) int {
	if i := slices.IndexFunc(deaths, func(d Death) bool { return d.First }); i >= 0 {
		return i
	}
	return len(deaths) - 1 // a full history has lost it
}
