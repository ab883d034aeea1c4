package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/jms"
)

// DefaultExchange is the dead-letter exchange that stands for the queue that the routing key names.
const DefaultExchange = "amq.default"

// ErrNoExchange is as ErrNoQueue, for the node's exchanges.
var ErrNoExchange = errors.New("is not a declared exchange")

// DeadLetterExchange judges that of a queue or a topic, given the names of the exchanges
// that are declared.
func DeadLetterExchange(cfg jms.QueueConfig, exchanges []string) error {
	name := cfg.DeadLetterExchange
	if name == "" || name == DefaultExchange || slices.Contains(exchanges, name) {
		return nil
	}
	if err := Off("an exchange", name); err != nil {
		return err
	}
	return fmt.Errorf("%.80q %w, so dead letters are dropped: declare it, or correct the name", name, ErrNoExchange)
}

// DeadLetterKey judges the key of a queue's dead letters, given the names of the queues
// that are declared.
func DeadLetterKey(cfg jms.QueueConfig, queues []string) error {
	key := cfg.DeadLetterKey
	if cfg.DeadLetterExchange == DefaultExchange && key != "" && !slices.Contains(queues, key) {
		return fmt.Errorf("%.80q %w, so dead letters are dropped: declare it, or correct the name", key, ErrNoQueue)
	}
	return cmp.Or(Off("a routing key", key), RoutingKey(key))
}

// ZeroLimit finds a limit of zero, which many programs take for no limit. A node's
// settings have it as a negative number.
func ZeroLimit[N ~int64](limit N) error {
	if limit < 0 {
		return errors.New(`0 is a limit of zero, so the queue keeps no message that a consumer is not ready for: write "none" for no limit`)
	}
	return nil
}

// Overflow finds one that nothing would set off.
func Overflow(cfg jms.QueueConfig) error {
	if cfg.Overflow != "" && cfg.MaxLength == 0 && cfg.MaxLengthBytes == 0 {
		return errors.New("it has no effect with no limit on the length: give max_length or max_length_bytes, since senders wait at max_messages and max_bytes")
	}
	return nil
}
