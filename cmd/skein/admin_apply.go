package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/jms"
)

type applyCommand struct {
	File string `arg:"" help:"A TOML file, as for \"skein node --config\"."`
}

// Help follows the summary in --help.
func (*applyCommand) Help() string {
	return `Declares all of the file's queues, topics, subscriptions, exchanges and bindings, or on an error none. Those that exist take its settings, and those that it leaves out stay. Its other sections, such as access rules, take effect only when a node starts from it.`
}

// Run declares the file's resources.
func (c *applyCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	file, err := config.Load(c.File)
	if err != nil {
		return lastMistake(std, err)
	}
	r := file.Resources()
	if len(r.Queues)+len(r.Topics)+len(r.Subscriptions)+len(r.Exchanges)+len(r.Bindings) == 0 {
		return fmt.Errorf("%s declares no queue, topic, subscription, exchange or binding", c.File)
	}
	count := func(n int, noun string) string { return plural(uint64(n), noun) }
	done := fmt.Sprintf("declared %s, %s, %s, %s and %s", count(len(r.Queues), "queue"), count(len(r.Topics), "topic"),
		count(len(r.Subscriptions), "subscription"), count(len(r.Exchanges), "exchange"), count(len(r.Bindings), "binding"))
	warnings := func(existing jms.Resources) []error {
		return slices.DeleteFunc(file.Warnings(config.Options{Node: jms.Config{Resources: existing}}), concernsUsers)
	}
	counts := object{"queues", len(r.Queues), "topics", len(r.Topics), "subscriptions", len(r.Subscriptions),
		"exchanges", len(r.Exchanges), "bindings", len(r.Bindings)}
	if err := admin.declare(ctx, std, confirmation{done, counts}, r, warnings); err != nil {
		return err
	}
	std.note(`only resources are applied: for access rules, security and peers, change the node's own file and run "skein admin reload"`)
	return nil
}

// concernsUsers reports whether a warning is about an access rule or about who sent a
// message. Those depend on the flags that the node was started with, which apply cannot know.
func concernsUsers(warning error) bool {
	located, ok := errors.AsType[*config.Error](warning)
	return ok && slices.ContainsFunc([]string{"access", "node.gateways", "node.set_user_id"}, func(key string) bool {
		return strings.HasPrefix(located.Key, key)
	})
}
