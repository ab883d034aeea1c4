package topology

import "github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"

const atLeastOnce = "at-least-once"

// checkSupported refuses the arguments of a queue that would change how RabbitMQ, or a
// well-known plugin, treats messages, and that a node cannot honour. An argument that means
// nothing to RabbitMQ is accepted, as RabbitMQ accepts it.
func checkSupported(arguments protocol.Table, label string) error {
	for _, f := range arguments {
		if why := whyUnsupported(f, arguments); why != "" {
			return invalidArgument(f.Name, label, "Skein does not support it: "+why)
		}
	}
	return nil
}

func whyUnsupported(f protocol.Field, arguments protocol.Table) string {
	switch f.Name {
	case "x-consumer-timeout", "x-consumer-disconnected-timeout":
		return "a consumer holds a delivery until it settles that or its channel closes"
	case "x-delayed-retry-type", "x-delayed-retry-min", "x-delayed-retry-max":
		if valueIn(arguments, "x-delayed-retry-type") != stringValue("disabled") {
			return "declare the queue at the node, with a retry delay"
		}
	case "x-message-deduplication":
		if valueIn(arguments, f.Name).text != "false" {
			return "declare the queue at the node, with a dedup window"
		}
	case deadLetterStrategy:
		// Unless all four conditions hold, RabbitMQ too falls back to at-most-once.
		if valueIn(arguments, f.Name).text == atLeastOnce && typeOf(arguments).text == quorum &&
			valueIn(arguments, overflow).text == rejectPublish && valueIn(arguments, deadLetterExchange).given() {
			return "a dead letter moves in one write, but is dropped if no queue takes it"
		}
	}
	return ""
}
