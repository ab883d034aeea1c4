package lint

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms"
)

// ErrNoExchange is like ErrNoQueue, for the node's exchanges.
var ErrNoExchange = errors.New("is not a declared exchange")

// DeadLetterExchange checks the dead-letter exchange of a queue or a topic, given the names
// of the declared exchanges.
func DeadLetterExchange(cfg jms.QueueConfig, exchanges []string) error {
	name := cfg.DeadLetterExchange
	if name == "" || name == wellknown.DefaultExchange || slices.Contains(exchanges, name) {
		return nil
	}
	if err := Off("an exchange", name); err != nil {
		return err
	}
	return fmt.Errorf("%.80q %w, so dead letters are dropped: declare it, or correct the name", name, ErrNoExchange)
}

// DeadLetterKey checks the key of a queue's dead letters, given the names of the queues
// that are declared.
func DeadLetterKey(cfg jms.QueueConfig, queues []string) error {
	key := cfg.DeadLetterKey
	if cfg.DeadLetterExchange == wellknown.DefaultExchange && key != "" && !slices.Contains(queues, key) {
		return fmt.Errorf("%.80q %w, so dead letters are dropped: declare it, or correct the name", key, ErrNoQueue)
	}
	return cmp.Or(Off("a routing key", key), RoutingKey(key))
}

// ZeroLimit warns of a limit of zero, which many other programs take for no limit. In a
// node's settings, a limit of zero is a negative number.
func ZeroLimit[N ~int64](limit N) error {
	if limit < 0 {
		return errors.New(`0 is a limit of zero, so the queue keeps no message that a consumer is not ready for: write "none" for no limit`)
	}
	return nil
}

// Overflow warns of an overflow policy on a queue that has no length limit to trigger it.
func Overflow(cfg jms.QueueConfig) error {
	if cfg.Overflow != "" && cfg.MaxLength == 0 && cfg.MaxLengthBytes == 0 {
		return errors.New("it has no effect with no limit on the length: give max_length or max_length_bytes, since senders wait at max_messages and max_bytes")
	}
	return nil
}
