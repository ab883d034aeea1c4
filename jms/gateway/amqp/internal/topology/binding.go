package topology

import (
	"cmp"
	"context"
	"errors"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/envelope"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A binding is what a client asks to bind or unbind, with AMQP's names.
type binding struct {
	source, target string
	toQueue        bool
	key            string
	arguments      protocol.Table
}

// resolve returns b's definition, without its conditions, and the destination it leads to.
func (c *Channel) resolve(b binding) (def wire.Binding, target string, err error) {
	if b.toQueue && b.target == "" {
		b.target, err = c.orLastQueue("")
		if err != nil {
			return def, "", err
		}
		b.key = cmp.Or(b.key, b.target)
	}
	b.source, b.target = withoutLineEnds(b.source), withoutLineEnds(b.target)
	switch {
	case b.source == "", b.target == "" && !b.toQueue:
		return def, "", defaultExchangeRefused()
	case b.toQueue:
		target = envelope.Queue(b.target)
		def.Queue = bareName(target)
	default:
		target = envelope.Exchange(b.target)
		def.ToExchange = bareName(target)
	}
	def.Exchange, def.Key = bareName(envelope.Exchange(b.source)), envelope.Key(b.key)
	def.ExactKey = !isClean(def.Key) // otherwise it is the same binding as Go or the file would declare
	return def, target, nil
}

func isClean(key string) bool {
	clean, err := wire.CleanKey(key)
	return err == nil && clean == key
}

// addConditions gives def the conditions that the arguments describe, if its source is a
// headers exchange. The other kinds of exchange read no arguments. It refuses bad arguments
// with a *protocol.Error.
func (c *Channel) addConditions(ctx context.Context, def *wire.Binding, arguments protocol.Table) error {
	if len(arguments) == 0 {
		return nil
	}
	d, err := c.Session.Describe(ctx, def.Source())
	if err != nil || d.Exchange.Kind != wire.Headers {
		return err
	}
	def.Match, def.Any, err = conditionsOf(arguments)
	return err
}

func (c *Channel) bind(ctx context.Context, b binding) error {
	def, target, err := c.resolve(b)
	if err != nil {
		return err
	}
	err = c.addConditions(ctx, &def, b.arguments)
	if err == nil {
		_, err = c.Session.Create(ctx, &wire.Resources{Bindings: []wire.Binding{def}})
	}
	if err == nil {
		return nil
	}
	// A missing source or target is reported in preference to any other fault, and the client
	// is told which of the two is missing.
	for _, end := range []string{def.Source(), target} {
		if _, missing := c.Session.Describe(ctx, end); errors.Is(missing, wire.NotFound) {
			return c.Refusal(missing, end)
		}
	}
	if errors.Is(err, wire.NotFound) {
		return protocol.NotFound.Errorf("cannot bind %s: both ends must be at the node that the client is connected to: %v", c.label(target), err)
	}
	return c.Refusal(err, target)
}

// unbind succeeds if there is no such binding, or could be none.
func (c *Channel) unbind(ctx context.Context, b binding) error {
	def, target, err := c.resolve(b)
	if err != nil {
		return err
	}
	err = c.addConditions(ctx, &def, b.arguments)
	if err == nil {
		err = c.Session.Unbind(ctx, def)
	}
	_, badArguments := errors.AsType[*protocol.Error](err)
	if err == nil || badArguments || errors.Is(err, wire.NotFound) || errors.Is(err, wire.Invalid) {
		return nil
	}
	return c.Refusal(err, target)
}
