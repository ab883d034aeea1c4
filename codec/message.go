package codec

import (
	"iter"
	"slices"
	"strings"
	"time"
)

const (
	version         = 1
	defaultPriority = 4
	maxPriority     = 9
)

// The header's keys.
const (
	keyID            = "id"
	keyDestination   = "destination"
	keyReplyTo       = "reply_to"
	keyPersistent    = "persistent"
	keyPriority      = "priority"
	keyTimestamp     = "timestamp"
	keyExpiration    = "expiration"
	keyDeliveryTime  = "delivery_time"
	keyCorrelationID = "correlation_id"
	keyType          = "type"
	keyRedelivered   = "redelivered"
	keyDeliveryCount = "delivery_count"
	keyRoutingKey    = "routing_key"
	keyError         = "error"
	keyDeadReason    = "dead_reason"
	keyDeadOrigin    = "dead_origin"
	keyTimeout       = "timeout"
)

// A Message is an envelope: headers, properties and a body. The zero Message
// is valid, with priority 4 and no body.
//
// Many goroutines may read a Message while none changes it. To copy a Message, use
// [Message.Clone]. After a plain assignment, both messages share their properties and the
// bytes of their body, and [UnmarshalInto] overwrites those.
type Message struct {
	ID            string
	Destination   string // such as "queue:orders" or "topic:prices.eu"
	ReplyTo       string // a destination
	CorrelationID string
	Type          string // the application's name for this sort of message
	RoutingKey    string
	Error         string // in a reply, why the request failed
	DeadReason    string // why the message was dead-lettered
	DeadOrigin    string // the destination that it was dead-lettered from

	// Times travel as whole milliseconds and are decoded in UTC. The zero
	// time means none, and so does the Unix epoch.
	Timestamp    time.Time
	Expiration   time.Time
	DeliveryTime time.Time

	// Timeout is the time that a request has left; zero means none. It travels
	// rounded up to a millisecond, and must not be negative.
	Timeout time.Duration

	DeliveryCount int
	Persistent    bool
	Redelivered   bool

	priority   int        // less defaultPriority, so that zero is the default
	properties []property // sorted by name
	unknown    unknownHeaders
	body       body
}

type property struct {
	name  string
	value Value
}

// unknownHeaders holds the header entries that this version does not know, still encoded,
// so that they are passed on.
type unknownHeaders struct {
	encoded string
	entries int32
	nested  int32 // values inside the entries' arrays and maps
}

// Priority returns the priority, from 0 (lowest) to 9. It is 4 unless set.
func (m *Message) Priority() int { return m.priority + defaultPriority }

// SetPriority sets the priority. [Marshal] refuses a priority outside 0 to 9.
func (m *Message) SetPriority(p int) { m.priority = p - defaultPriority }

// Property returns the named property without allocating. If there is none it
// returns the zero [Value], whose getters fail with [ErrMissing].
func (m *Message) Property(name string) Value {
	if i, ok := m.find(name); ok {
		return m.properties[i].value
	}
	return Value{}
}

// SetProperty adds or replaces a property. [Marshal] refuses a value that is
// not a bool, an int, a float, a string or bytes.
func (m *Message) SetProperty(name string, v Value) {
	if i, ok := m.find(name); ok {
		m.properties[i].value = v
	} else {
		m.properties = slices.Insert(m.properties, i, property{name, v})
	}
}

// DeleteProperty removes the named property, if there is one.
func (m *Message) DeleteProperty(name string) {
	if i, ok := m.find(name); ok {
		m.properties = slices.Delete(m.properties, i, i+1)
	}
}

// Properties yields the properties in order of name. Do not add or delete any
// during the loop.
func (m *Message) Properties() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		for _, p := range m.properties {
			if !yield(p.name, p.value) {
				return
			}
		}
	}
}

func (m *Message) find(name string) (int, bool) {
	return slices.BinarySearchFunc(m.properties, name, func(p property, name string) int {
		return strings.Compare(p.name, name)
	})
}

// Clone returns a deep copy of m.
func (m *Message) Clone() *Message {
	c := *m
	c.properties = slices.Clone(m.properties)
	c.body.data = slices.Clone(m.body.data)
	return &c
}
