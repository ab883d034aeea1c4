package bridge

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// deadLetter stores an arrival as it came, as a dead letter with a body of bytes. An arrival
// that is too large for one message becomes several.
func (l *Link) deadLetter(ctx context.Context, a *Arrival) error {
	node := l.bridge.node
	if err := declareDeadLetters(ctx, node); err != nil {
		return err
	}
	headers, body := a.Original()
	const partSize = jms.MaxMessageSize / 2
	parts := max(1, (len(body)+partSize-1)/partSize)
	for i := range parts {
		m := codec.Bytes(body[i*partSize : min(len(body), (i+1)*partSize)])
		m.DeadReason, m.DeadOrigin = valid(l.reason(a.Unfit)), string(a.To)
		for _, h := range slices.SortedFunc(slices.Values(headers), func(a, b mapping.Header) int { return strings.Compare(a.Name, b.Name) }) {
			value := codec.StringValue(h.Value)
			if valid(h.Value) != h.Value {
				value = codec.BytesValue([]byte(h.Value))
			}
			m.SetProperty(mapping.EscapeReserved(valid(h.Name)), value)
		}
		if parts > 1 {
			m.SetProperty("skein_part", codec.StringValue(fmt.Sprintf("%d/%d", i+1, parts)))
		}
		// Post uses the outbox, which gets the message there even if the queue is full now, or
		// Intercept would refuse it.
		if err := node.Post(ctx, jms.Queue(wellknown.DeadLetters), m); err != nil {
			return err
		}
	}
	l.log.Warn("a message cannot cross", "cause", a.Unfit)
	return nil
}

// declareDeadLetters declares the queue of dead letters as the node would, unless the queue
// exists.
func declareDeadLetters(ctx context.Context, node *jms.Node) error {
	declared, err := node.Admin(node.ID()).Resources(ctx)
	if _, exists := declared.Queues[wellknown.DeadLetters]; exists || err != nil {
		return err
	}
	return node.DeclareQueue(wellknown.DeadLetters, jms.QueueConfig{MaxDeliveries: -1})
}

func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
