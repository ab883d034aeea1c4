package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// bindingFlags describe one binding for each key.
type bindingFlags struct {
	Source   destination     `arg:"" help:"exchange:NAME, or topic:PATTERN."`
	Target   destination     `arg:"" help:"queue:NAME, or exchange:NAME."`
	Key      []string        `placeholder:"KEY" sep:"none" help:"The routing key for a direct exchange, or its pattern for a topic exchange. May repeat."`
	ExactKey bool            `help:"Keep the keys' outer spaces and accents as they are, as an AMQP client's are kept."`
	Match    []property      `placeholder:"NAME=VALUE" sep:"none" help:"For a headers exchange: the property has this value, typed as by put --property. May repeat."`
	Type     []typeCondition `placeholder:"NAME=TYPE" sep:"none" help:"The property is a bool, int, float, string or bytes. May repeat."`
	Present  []string        `placeholder:"NAME" sep:"none" help:"The property is there. May repeat."`
	Any      bool            `help:"One of those conditions is enough (default: all must hold)."`
}

// A typeCondition is the value of --type.
type typeCondition jms.Condition

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *typeCondition) UnmarshalText(text []byte) error {
	name, word, _ := strings.Cut(string(text), "=")
	for t := codec.TypeBool; t <= codec.TypeBytes; t++ {
		if t.String() == keyword([]byte(word)) {
			*c = typeCondition{Property: strings.TrimSpace(name), Type: t}
			return nil
		}
	}
	return fmt.Errorf("write NAME=TYPE with bool, int, float, string or bytes, not %q", text)
}

// Validate refuses a command line that cannot work.
func (f *bindingFlags) Validate() error {
	if f.Target.Destination == "" {
		return nil // the parser names what is missing
	}
	if f.Source.isQueue() || f.Target.IsTopic() {
		return errors.New("give the source, exchange:NAME or topic:PATTERN, and then queue:NAME or exchange:NAME")
	}
	return (&jms.Resources{Bindings: f.bindings()}).Check()
}

func (f *bindingFlags) bindings() (bindings []jms.Binding) {
	b := jms.Binding{Queue: f.Target.Name(), Exchange: f.Source.Name(), ExactKey: f.ExactKey, Any: f.Any}
	if !f.Target.isQueue() {
		b.Queue, b.ToExchange = "", f.Target.Name()
	}
	if f.Source.IsTopic() {
		b.Exchange, b.Topic = "", f.Source.Name()
	}
	for _, p := range f.Match {
		b.Match = append(b.Match, jms.Condition{Property: p.name, Value: p.value})
	}
	for _, c := range f.Type {
		b.Match = append(b.Match, jms.Condition(c))
	}
	for _, name := range f.Present {
		b.Match = append(b.Match, jms.Condition{Property: strings.TrimSpace(name)})
	}
	if len(f.Key) == 0 {
		return []jms.Binding{b}
	}
	for _, b.Key = range f.Key {
		bindings = append(bindings, b)
	}
	return bindings
}

type bindCommand struct{ bindingFlags }

// Help follows the summary in --help.
func (*bindCommand) Help() string {
	return `Examples:

	skein admin bind exchange:events queue:audit --key 'order.#' --peer tcp://127.0.0.1:7400
	skein admin bind exchange:mail queue:urgent --any --match level=5 --present alarm --peer tcp://127.0.0.1:7400
	skein admin bind exchange:events exchange:mail --key 'order.#' --peer tcp://127.0.0.1:7400
	skein admin bind 'topic:prices.#' queue:history --peer tcp://127.0.0.1:7400`
}

// Run declares the bindings.
func (c *bindCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	done := fmt.Sprintf("bound %s to %s", c.Target.Destination, c.Source.Destination)
	return admin.declare(ctx, std, confirmation{done, map[string]bindingList{"bound": listBindings(c.bindings())}}, jms.Resources{Bindings: c.bindings()}, c.warnings)
}

func (c *bindCommand) warnings(existing jms.Resources) []error {
	bindings := c.bindings()
	if c.Source.IsTopic() {
		return []error{nameWarning(c.Source.Destination)}
	}
	warnings := []error{lint.Conditions(bindings[0])}
	for _, b := range bindings {
		// If the user has written out an empty key, it was meant.
		if b.Key != "" || len(c.Key) == 0 {
			warnings = append(warnings, inFlag("key", cmp.Or(lint.Variable(b.Key), lint.BindingKey(existing.Exchanges[b.Exchange].Kind, b.Key))))
		}
	}
	return warnings
}

type unbindCommand struct{ bindingFlags }

// Run removes the bindings.
func (c *unbindCommand) Run(ctx context.Context, std *streams, admin *adminCommand) error {
	done := fmt.Sprintf("unbound %s from %s", c.Target.Destination, c.Source.Destination)
	unbound := map[string]bindingList{"unbound": listBindings(c.bindings())}
	return admin.change(ctx, std, confirmation{done, unbound}, func(ctx context.Context, r remote) error { return r.DeleteBindings(ctx, c.bindings()...) })
}
