package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/settings"
	"github.com/skeinmq/skein/jms"
)

type changeCommand struct {
	Queue changeQueueCommand `cmd:"" help:"Change the settings that are given, of a queue that exists. Switch one off with none, or as in --no-ordered."`
	Topic changeTopicCommand `cmd:"" help:"The same for the topics that were declared with this pattern."`
}

type changeQueueCommand struct{ queueArguments }

// Run changes the queue.
func (c *changeQueueCommand) Run(ctx context.Context, std *streams, admin *adminCommand, parsed *kong.Context) error {
	d, given, err := c.read()
	if err != nil {
		return err
	}
	return changeSettings(ctx, std, admin, d, given, settingsGiven(parsed))
}

type changeTopicCommand struct{ topicArguments }

// Run changes the topic.
func (c *changeTopicCommand) Run(ctx context.Context, std *streams, admin *adminCommand, parsed *kong.Context) error {
	d, given, err := c.read()
	if err != nil {
		return err
	}
	return changeSettings(ctx, std, admin, d, given, settingsGiven(parsed))
}

// settingsGiven returns the fields of [jms.QueueConfig] whose flags are on the command
// line. Each flag is named after its field.
func settingsGiven(parsed *kong.Context) (fields []string) {
	for _, flag := range parsed.Selected().Flags {
		for field := range reflect.TypeFor[jms.QueueConfig]().Fields() {
			if flag.Set && strings.EqualFold(field.Name, strings.ReplaceAll(flag.Name, "-", "")) {
				fields = append(fields, field.Name)
			}
		}
	}
	return fields
}

// changeSettings declares d again, with the named fields from given, and its other settings
// as they are.
func changeSettings(ctx context.Context, std *streams, admin *adminCommand, d jms.Destination, given jms.QueueConfig, fields []string) error {
	if len(fields) == 0 {
		return errors.New("give a setting to change (see --help)")
	}
	alone := given
	alone.DeadLetterKey = "" // the queue may have its exchange already
	if err := declaration(d, alone).Check(); err != nil {
		return err
	}
	return admin.do(ctx, std, func(ctx context.Context, r remote) error {
		existing, err := r.Resources(ctx)
		if err != nil {
			return err
		}
		before, exists := settingsOf(d, existing)
		if !exists {
			return fmt.Errorf(`the node has no %s: declare it with "skein admin create"`, d)
		}
		after := withoutReplaced(before, given)
		for _, field := range fields {
			reflect.ValueOf(&after).Elem().FieldByName(field).Set(reflect.ValueOf(given).FieldByName(field))
		}
		if given.MaxRetryDelay == 0 { // as in create, a long first pause raises the longest
			after.MaxRetryDelay = max(after.MaxRetryDelay, after.RetryDelay)
		}
		// Overflow and DeadLetterKey make sense only beside other settings. The queue may
		// already have those, so do not warn that they are missing from the flags.
		linted := given
		if after.MaxLength != 0 || after.MaxLengthBytes != 0 {
			linted.Overflow = ""
		}
		if given.DeadLetterKey != "" {
			linted.DeadLetterExchange = after.DeadLetterExchange
		}
		std.warn(lintQueue(d, linted)(existing)...)
		if err := r.Declare(ctx, declaration(d, after)); err != nil {
			return err
		}
		changed := settingsChange{d, settings.OfQueue(before), settings.OfQueue(after)}
		return admin.result(std, changed, "%s: %s", d, cmp.Or(settings.Changes(changed.Before, changed.After), "nothing changed"))
	})
}

type settingsChange struct {
	Changed jms.Destination `json:"changed"`
	Before  settings.List   `json:"before"`
	After   settings.List   `json:"after"`
}

// withoutReplaced clears cfg's destination for dead letters, if given names a new one. A
// queue can have only one.
func withoutReplaced(cfg, given jms.QueueConfig) jms.QueueConfig {
	if given.DeadLetters != "" || given.DropDeadLetters {
		cfg.DeadLetterKey = ""
	}
	if given.DeadLetters != "" || given.DropDeadLetters || given.DeadLetterExchange != "" {
		cfg.DeadLetters, cfg.DeadLetterExchange, cfg.DropDeadLetters = "", "", false
	}
	return cfg
}

// settingsOf finds a queue or a topic among r.
func settingsOf(d jms.Destination, r jms.Resources) (_ jms.QueueConfig, exists bool) {
	configs := r.Queues
	if d.IsTopic() {
		configs = r.Topics
	}
	cfg, exists := configs[cleanName(d.Name())]
	return cfg, exists
}
