// Package wellknown has the fixed strings that several layers of Skein must spell alike, where
// one layer cannot import the other's internal packages. Each string is part of a format that
// users or stored data rely on, so none may change. The package imports nothing of Skein.
package wellknown

const (
	// DeadLetters is the queue that gets the dead letters of a queue that names no other place
	// for them.
	DeadLetters = "dead-letters"

	// DurablePrefix starts the name of a durable subscription's queue.
	DurablePrefix = "~durable/"

	// DefaultExchange is the name of AMQP's default exchange, as a queue's dead-letter exchange.
	// It sends a message to the queue that the routing key names.
	DefaultExchange = "amq.default"

	// TopicExchange is AMQP's standard exchange of the kind topic.
	TopicExchange = "amq.topic"

	// ConvertStrings may start a selector, which then reads text as numbers and booleans. It is
	// for properties that came as text, as STOMP's do. The prefix is ActiveMQ's.
	ConvertStrings = "convert_string_expressions:"

	// BackupMagic begins a backup of every format.
	BackupMagic = "SKEINBAK"
)

// StandardExchanges returns the kind of each exchange that every AMQP server has, by name.
func StandardExchanges() map[string]string {
	return map[string]string{
		"amq.direct":  "direct",
		"amq.fanout":  "fanout",
		TopicExchange: "topic",
		"amq.headers": "headers",
		"amq.match":   "headers",
	}
}
