package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
)

type unsubscribeCommand struct {
	Name     string        `arg:"" help:"The name given to get --subscription."`
	ClientID string        `name:"client-id" placeholder:"ID" help:"The subscription's client id, if it has one."`
	Target   targetFlags   `embed:""`
	Timeout  time.Duration `type:"timeout" default:"30s" placeholder:"TIME" help:"Fail after this long with no answer (default: 30s)."`
	jsonFlag
}

// Help follows the summary in --help.
func (*unsubscribeCommand) Help() string {
	return `Needs a link to every --peer (but only to one replica of a replica set). Fails while the subscription has a consumer.

Example:

	skein unsubscribe audit --peer tcp://127.0.0.1:7400`
}

// Validate refuses a command line that cannot work.
func (c *unsubscribeCommand) Validate(parsed *kong.Context) error {
	if c.Timeout <= 0 {
		return errors.New("--timeout must be more than zero")
	}
	return c.Target.check(parsed)
}

// Run deletes the subscription at every peer, or in the directory.
func (c *unsubscribeCommand) Run(ctx context.Context, std *streams) error {
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("no answer in %s", c.Timeout))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	err := c.Target.use(std, fail, func(node *jms.Node) error {
		if c.Target.Dir != "" {
			// Node.Unsubscribe would also wait for the stopped node's other homes.
			return explain(ctx, node.Admin(node.ID()).Unsubscribe(ctx, c.ClientID, c.Name))
		}
		if err := c.Target.awaitAll(ctx, std, node); err != nil {
			return err
		}
		return explain(ctx, node.Unsubscribe(ctx, c.ClientID, c.Name))
	})
	if err != nil || !c.JSON {
		return err
	}
	return std.writeJSON(object{"deleted", "subscription:" + c.Name, "client_id", c.ClientID})
}
