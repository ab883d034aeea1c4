package wire

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
)

// These bound the entries of a history, and the routing keys in each.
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
func DeathsOf(m *codec.Message) []Death {
	deaths := ParseDeaths(listText(m, DeathsProperty))
	return deaths[:min(len(deaths), MaxDeaths)]
}

// FirstDeath returns the place of the first death of all in a history that is not empty.
func FirstDeath(deaths []Death) int {
	if i := slices.IndexFunc(deaths, func(d Death) bool { return d.First }); i >= 0 {
		return i
	}
	return len(deaths) - 1 // a full history has lost it
}
