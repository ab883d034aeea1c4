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

// Run deletes the resource.
func (c *deleteCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	if name, ok := cutSubscription(c.Resource); ok {
		return admin.change(ctx, std, confirmation{"deleted subscription:" + name, object{"deleted", "subscription:" + name}}, func(ctx context.Context, r remote) error {
			return r.Unsubscribe(ctx, c.ClientID, name)
		})
	}
	d, err := jms.ParseDestination(c.Resource)
	if err != nil {
		return err
	}
	return admin.change(ctx, std, confirmation{"deleted " + string(d), object{"deleted", string(d)}}, func(ctx context.Context, r remote) error { return r.Delete(ctx, d) })
}

func cutSubscription(text string) (name string, ok bool) {
	kind, name, found := strings.Cut(text, ":")
	return strings.TrimSpace(name), found && keyword([]byte(kind)) == "subscription"
}
