package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

type createCommand struct {
	Queue        createQueueCommand        `cmd:"" help:"Declare a queue. One that exists keeps its messages, and takes the default of each setting not given: see \"admin change\"."`
	Topic        createTopicCommand        `cmd:"" help:"Declare the topics that match a pattern. The settings are for the queue of each subscription."`
	Exchange     createExchangeCommand     `cmd:"" help:"Declare an exchange."`
	Subscription createSubscriptionCommand `cmd:"" help:"Declare a durable subscription, which collects a topic's messages from now on."`
}

// A choice is a flag's word, in any letter case.
type choice string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *choice) UnmarshalText(text []byte) error { //nolint:unparam // the interface has it
	*c = choice(keyword(text))
	return nil
}

// bareName returns a name that may have been typed with its kind, as in
// "queue:orders". Another kind is a mistake, and not part of the name.
func bareName(kind, text string) (string, error) {
	d, err := jms.ParseDestination(text)
	if err != nil {
		return strings.TrimSpace(text), nil //nolint:nilerr // it has no kind, and Resources.Check checks the rest
	}
	if string(d) != kind+":"+d.Name() {
		return "", fmt.Errorf("%s is no %s", d, kind)
	}
	return d.Name(), nil
}

type storageFlag struct {
	Storage choice `placeholder:"WHERE" help:"durable or transient (default: durable if the node has a directory)."`
}

// declaration returns the resources that declare a queue or a topic.
func declaration(d jms.Destination, cfg jms.QueueConfig) jms.Resources {
	configs := map[string]jms.QueueConfig{d.Name(): cfg}
	if d.IsTopic() {
		return jms.Resources{Topics: configs}
	}
	return jms.Resources{Queues: configs}
}

func declared(resource string) confirmation {
	return confirmation{"declared " + resource, object{"declared", resource}}
}

type createQueueCommand struct{ queueArguments }

// Run declares the queue.
func (c *createQueueCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	d, cfg, err := c.read()
	if err != nil {
		return err
	}
	return admin.declare(ctx, std, declared(string(d)), declaration(d, cfg), lintQueue(d, cfg))
}

type createTopicCommand struct{ topicArguments }

// Run declares the topic.
func (c *createTopicCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	d, cfg, err := c.read()
	if err != nil {
		return err
	}
	return admin.declare(ctx, std, declared(string(d)), declaration(d, cfg), lintQueue(d, cfg))
}

type createExchangeCommand struct {
	Name       string      `arg:"" help:"Such as events."`
	Kind       choice      `placeholder:"KIND" help:"direct (the default), fanout, topic or headers."`
	Where      storageFlag `embed:""`
	AutoDelete bool        `help:"Delete the exchange when its last binding goes."`
	Alternate  string      `placeholder:"EXCHANGE" help:"The exchange for messages that no binding takes, which are otherwise refused."`
	Internal   bool        `help:"Refuse senders, so that messages come only from other exchanges, and as dead letters."`
}

// Run declares the exchange.
func (c *createExchangeCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	name, err := bareName("exchange", c.Name)
	if err != nil {
		return err
	}
	cfg := jms.ExchangeConfig{Kind: jms.ExchangeKind(c.Kind), Storage: jms.Storage(c.Where.Storage), AutoDelete: c.AutoDelete, Internal: c.Internal}
	if cfg.Alternate, err = bareName("exchange", c.Alternate); err != nil {
		return err
	}
	warnings := func(jms.Resources) []error { return []error{nameWarning(jms.Exchange(name))} }
	return admin.declare(ctx, std, declared("exchange:"+name), jms.Resources{Exchanges: map[string]jms.ExchangeConfig{name: cfg}}, warnings)
}

type createSubscriptionCommand struct {
	Name     string       `arg:"" help:"The name that its consumers give."`
	Topic    string       `required:"" placeholder:"PATTERN" help:"Such as 'prices.*.oil'."`
	Choice   selectorFlag `embed:""`
	ClientID string       `placeholder:"ID" help:"The client id that its consumers give."`
	Shared   bool         `help:"Let several consumers divide its messages."`
	NoLocal  bool         `help:"Skip what its consumer's own node sends."`
}

// Validate refuses a command line that cannot work.
func (c *createSubscriptionCommand) Validate() error { return c.Choice.check() }

// Run declares the subscription.
func (c *createSubscriptionCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	topic, err := bareName("topic", c.Topic)
	if err != nil {
		return err
	}
	s := jms.Subscription{Name: c.Name, ClientID: c.ClientID, Topic: topic, Selector: c.Choice.selector(), Shared: c.Shared, NoLocal: c.NoLocal}
	if name, ok := cutSubscription(c.Name); ok {
		s.Name = name
	}
	warnings := func(jms.Resources) []error {
		return []error{lint.Variable(s.Name), inFlag("topic", nameWarning(jms.Topic(topic)))}
	}
	return admin.declare(ctx, std, declared("subscription:"+s.Name), jms.Resources{Subscriptions: []jms.Subscription{s}}, warnings)
}
