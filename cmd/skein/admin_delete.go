package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/jms"
)

type deleteCommand struct {
	Resource string `arg:"" help:"queue:NAME, topic:PATTERN, exchange:NAME or subscription:NAME."`
	ClientID string `placeholder:"ID" help:"The subscription's client id."`
}

// Help follows the summary in --help.
func (*deleteCommand) Help() string {
	return `The bindings and subscriptions that are left without it go too. A node declares what its file or flags name again at its next start.`
}

// Validate refuses a command line that cannot work.
func (c *deleteCommand) Validate() error {
	if _, ok := cutSubscription(c.Resource); ok || c.Resource == "" {
		return nil
	}
	if c.ClientID != "" {
		return errors.New("--client-id is only for subscription:NAME")
	}
	if _, err := jms.ParseDestination(c.Resource); err != nil {
		return fmt.Errorf("%w; a subscription is subscription:NAME", err)
	}
	return nil
}

// Run deletes the resource, and says how many messages went with it.
func (c *deleteCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	return admin.do(ctx, std, func(ctx context.Context, r remote) error {
		deleted, destroyed, err := c.deleteAt(ctx, r)
		switch {
		case err != nil:
			return err
		case destroyed < 0:
			std.note("the node is of the first release, and does not say how many messages it destroyed")
			return admin.result(std, object{"deleted", deleted, "destroyed", nil}, "deleted %s", deleted)
		case destroyed == 0:
			return admin.result(std, object{"deleted", deleted, "destroyed", destroyed}, "deleted %s", deleted)
		}
		return admin.result(std, object{"deleted", deleted, "destroyed", destroyed}, "deleted %s, and destroyed %s", deleted, plural(uint64(destroyed), "message"))
	})
}

func (c *deleteCommand) deleteAt(ctx context.Context, r remote) (deleted string, destroyed int64, err error) {
	if name, ok := cutSubscription(c.Resource); ok {
		destroyed, err = r.UnsubscribeAndCount(ctx, c.ClientID, name)
		return "subscription:" + name, destroyed, err
	}
	d, err := jms.ParseDestination(c.Resource)
	if err == nil {
		destroyed, err = r.DeleteAndCount(ctx, d)
	}
	return string(d), destroyed, err
}

func cutSubscription(text string) (name string, ok bool) {
	kind, name, found := strings.Cut(text, ":")
	return strings.TrimSpace(name), found && keyword([]byte(kind)) == "subscription"
}
