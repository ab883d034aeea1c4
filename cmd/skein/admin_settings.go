package main

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/internal/quantity"
	"github.com/skeinmq/skein/jms"
)

// queueFlags are the settings that a queue and a topic share.
type queueFlags struct {
	Where         storageFlag             `embed:""`
	MaxMessages   quantity.Count          `placeholder:"N" help:"It is full at this many (default: 10 million on disk, 1 million in memory)."`
	MaxBytes      quantity.Size           `placeholder:"SIZE" help:"It is full at this size (default: 16GiB on disk, 256MiB in memory)."`
	DropWhenFull  bool                    `negatable:"" help:"Drop and count new messages when full, so that senders do not wait."`
	AckTimeout    quantity.DurationOrNone `placeholder:"TIME" help:"How long a consumer may hold a message, or none for no limit (default: 30s)."`
	MaxDeliveries quantity.CountOrNone    `placeholder:"N" help:"Dead-letter a message after this many, or none for no limit (default: 10)."`
	RetryDelay    quantity.DurationOrNone `placeholder:"TIME" help:"The pause after a first rejection, or none (default: 1s)."`
	RetryBackoff  quantity.Factor         `placeholder:"FACTOR" help:"How that pause grows with each delivery (default: 2)."`
	MaxRetryDelay quantity.Duration       `placeholder:"TIME" help:"The longest pause (default: 1m)."`
	DeadLetters   string                  `placeholder:"QUEUE" help:"The queue for messages that are given up on (default: dead-letters)."`
	KeepExpired   bool                    `negatable:"" help:"Dead-letter expired messages, which are dropped unless there is a dead-letter exchange."`
	TimeToLive    quantity.DurationOrNone `aliases:"ttl" placeholder:"TIME" help:"A message with no expiry of its own expires after this long (default: none)."`
	DedupWindow   quantity.DurationOrNone `placeholder:"TIME" help:"Store a message's id once within this time (default: none)."`
	Ordered       bool                    `negatable:"" help:"Deliver the messages that share a JMSXGroupID one at a time, in order."`

	MaxLength          quantity.CountLimit    `placeholder:"N" help:"Apply --overflow beyond this many ready messages. 0 is a limit too (default: none)."`
	MaxLengthBytes     quantity.SizeLimit     `placeholder:"SIZE" help:"The same for the size of their bodies (default: none)."`
	Overflow           choice                 `placeholder:"WHAT" help:"drop-oldest (the default), reject-new or dead-letter-new."`
	MaxAge             quantity.DurationLimit `placeholder:"TIME" help:"A message expires after this long in the queue, whatever its own expiry. 0 is a limit too (default: none)."`
	MaxPriority        quantity.MaxPriority   `placeholder:"N" help:"Higher priorities count as this one, from 0 to 255 (default: 9)."`
	SingleActive       bool                   `negatable:"" help:"Deliver only to the consumer that came first, while the others stand by."`
	DeadLetterExchange string                 `placeholder:"EXCHANGE" help:"In place of --dead-letters, the exchange that routes dead letters."`
	DeadLetterKey      string                 `placeholder:"KEY" help:"Their routing key there (default: their own)."`
	DropDeadLetters    bool                   `negatable:"" help:"In place of either, count dead letters and drop them."`
}

func (f *queueFlags) config() (jms.QueueConfig, error) {
	deadLetters, badQueue := bareName("queue", f.DeadLetters)
	deadLetterExchange, badExchange := bareName("exchange", f.DeadLetterExchange)
	return jms.QueueConfig{
		Storage: jms.Storage(f.Where.Storage), MaxMessages: int64(f.MaxMessages), MaxBytes: int64(f.MaxBytes), DropWhenFull: f.DropWhenFull,
		AckTimeout: time.Duration(f.AckTimeout), MaxDeliveries: int(f.MaxDeliveries),
		RetryDelay: time.Duration(f.RetryDelay), RetryBackoff: float64(f.RetryBackoff), MaxRetryDelay: time.Duration(f.MaxRetryDelay),
		DeadLetters: deadLetters, KeepExpired: f.KeepExpired,
		TimeToLive: f.TimeToLive.OrZero(), DedupWindow: f.DedupWindow.OrZero(), Ordered: f.Ordered,
		MaxLength: int64(f.MaxLength), MaxLengthBytes: int64(f.MaxLengthBytes), Overflow: jms.Overflow(quantity.Hyphenated(string(f.Overflow))),
		MaxAge: time.Duration(f.MaxAge), MaxPriority: int(f.MaxPriority), SingleActive: f.SingleActive,
		DeadLetterExchange: cleanName(deadLetterExchange), DeadLetterKey: cleanName(f.DeadLetterKey), DropDeadLetters: f.DropDeadLetters,
	}, cmp.Or(badQueue, badExchange)
}

// lintQueue returns a function that finds the warnings about declaring a queue or a topic,
// given the resources that the node already has.
func lintQueue(d jms.Destination, cfg jms.QueueConfig) func(jms.Resources) []error {
	return func(existing jms.Resources) []error {
		queues, exchanges := slices.Sorted(maps.Keys(existing.Queues)), slices.Sorted(maps.Keys(existing.Exchanges))
		// A stored queue named "none" may exist only because this very flag once made it,
		// so it must not silence the warning.
		deadLetters := cmp.Or(lint.Off("a queue", cfg.DeadLetters), lint.Variable(cfg.DeadLetters), lint.DeadLetters(d, cfg, queues))
		return []error{
			nameWarning(d), inFlag("dead-letters", deadLetters), inFlag("retry-delay", lint.RetryDelay(cfg)),
			inFlag("time-to-live", lint.TimeToLive(cfg)), inFlag("dedup-window", lint.DedupWindow(cfg)),
			inFlag("max-length", lint.ZeroLimit(cfg.MaxLength)), inFlag("max-length-bytes", lint.ZeroLimit(cfg.MaxLengthBytes)),
			inFlag("max-age", lint.ZeroLimit(cfg.MaxAge)), inFlag("overflow", lint.Overflow(cfg)),
			inFlag("dead-letter-exchange", lint.DeadLetterExchange(cfg, exchanges)),
			inFlag("dead-letter-key", cmp.Or(lint.Variable(cfg.DeadLetterKey), lint.DeadLetterKey(cfg, queues))),
		}
	}
}

// queueArguments name a queue, and give its settings.
type queueArguments struct {
	Name       string     `arg:"" help:"Such as orders."`
	Settings   queueFlags `embed:""`
	Exclusive  bool       `negatable:"" help:"Admit one consumer at a time."`
	AutoDelete bool       `negatable:"" help:"Delete the queue, with its messages, when its last consumer leaves."`

	DeleteUnusedAfter quantity.DurationOrNone `placeholder:"TIME" help:"Delete the queue, with its messages, once it has had no consumer for this long (default: none)."`
}

func (a *queueArguments) read() (jms.Destination, jms.QueueConfig, error) {
	name, badName := bareName("queue", a.Name)
	cfg, err := a.Settings.config()
	cfg.Exclusive, cfg.AutoDelete, cfg.DeleteUnusedAfter = a.Exclusive, a.AutoDelete, a.DeleteUnusedAfter.OrZero()
	return jms.Queue(name), cfg, cmp.Or(badName, err)
}

// topicArguments name some topics, and give their settings.
type topicArguments struct {
	Pattern  string     `arg:"" help:"Such as 'prices.#'."`
	Settings queueFlags `embed:""`
}

func (a *topicArguments) read() (jms.Destination, jms.QueueConfig, error) {
	name, badName := bareName("topic", a.Pattern)
	cfg, err := a.Settings.config()
	return jms.Topic(name), cfg, cmp.Or(badName, err)
}
