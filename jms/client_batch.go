package jms

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	defaultBatchSize = 100
	defaultBatchWait = 100 * time.Millisecond
	// maxBatchSize lets a transaction send one message for each message that it has received.
	maxBatchSize = wire.MaxPayloads
	// maxBatchBytes is the most that a home sends to a consumer before the consumer starts on any
	// of it.
	maxBatchBytes = 8 << 20
)

// BatchConfig says when a batch is complete. The zero value of each field is its default.
type BatchConfig struct {
	// Size bounds the number of messages in a batch. The default is 100, and the maximum is 10,000.
	Size int
	// MaxBytes bounds the total size of their envelopes. A larger message is a batch by itself. The
	// default, which is also the maximum, is 8 MiB.
	MaxBytes int
	// Wait is how long a batch that has its first message waits for the rest. The
	// default is 100 ms.
	Wait time.Duration
}

// clean checks cfg, and fills in its defaults.
func (cfg *BatchConfig) clean() error {
	switch {
	case cfg.Size < 0 || cfg.Size > maxBatchSize:
		return wire.Invalid.Errorf("a batch's Size is %d: give from 1 to %d", cfg.Size, maxBatchSize)
	case cfg.MaxBytes < 0 || cfg.MaxBytes > maxBatchBytes:
		return wire.Invalid.Errorf("a batch's MaxBytes is %d: give from 1 to %d", cfg.MaxBytes, maxBatchBytes)
	case cfg.Wait < 0:
		return wire.Invalid.Errorf("a batch's Wait is %v: it cannot be negative", cfg.Wait)
	}
	cfg.Size, cfg.MaxBytes = cmp.Or(cfg.Size, defaultBatchSize), cmp.Or(cfg.MaxBytes, maxBatchBytes)
	cfg.Wait = cmp.Or(cfg.Wait, defaultBatchWait)
	return nil
}

// A Batch is several deliveries of one consumer. Its methods do what those of a [Delivery] do, as
// one operation with one sync at each home. A slice of a batch, such as b[:10], is a batch too.
//
// The methods skip a delivery that the application has settled already. They act on all the other
// deliveries that they can, so an [ErrStale] may concern only some of them.
type Batch []*Delivery

// ReceiveBatch is like Receive, for several messages. It waits for the first message for as long as
// ctx allows, and then up to cfg.Wait for the rest. If ctx ends before then, it takes no message,
// and no delivery is counted. Each AckTimeout starts when the batch is complete. A message that
// expires during the wait stays in the batch.
//
// A message that has been delivered before is a batch by itself. So a message that makes a batch
// fail, or crashes the process, costs each of the others only one delivery.
//
// In a Transacted session a batch comes from one home, so that it can be committed. A batch from an
// Ordered queue has at most one message of each message group.
func (c *Consumer) ReceiveBatch(ctx context.Context, cfg BatchConfig) (Batch, error) {
	if err := cfg.clean(); err != nil {
		return nil, err
	}
	return c.receive(ctx, receiving, &cfg, nil)
}

// ListenBatch is like Listen, for the batches of [Consumer.ReceiveBatch]. The result of
// handle settles each delivery that handle has not settled itself. Concurrency bounds
// the batches that are handled at once; they are filled one after another.
func (c *Consumer) ListenBatch(ctx context.Context, cfg BatchConfig, handle func(context.Context, Batch) error) error {
	if err := cfg.clean(); err != nil {
		return err
	}
	// The handler gets a copy, which it may sort, filter or keep.
	return c.listen(ctx, &cfg, func(ctx context.Context, b Batch) error { return handle(ctx, slices.Clone(b)) })
}

// Ack is [Delivery.Ack] for each delivery. If a delivery has been acknowledged already, Ack also
// waits for that acknowledgement and reports its error.
func (b Batch) Ack(ctx context.Context) error { return b.ack(ctx, skipSettled) }

// Reject is [Delivery.Reject] for each delivery.
func (b Batch) Reject(ctx context.Context) error {
	return b.settle(ctx, wire.Op{Kind: wire.Reject, Reason: "rejected"}, skipSettled)
}

// Return is [Delivery.Return] for each delivery. The messages can come as a batch again.
func (b Batch) Return(ctx context.Context) error {
	return b.settle(ctx, wire.Op{Kind: wire.Return}, skipSettled)
}

// Extend is [Delivery.Extend] for each delivery.
func (b Batch) Extend(ctx context.Context, by time.Duration) error {
	return b.extend(ctx, by, skipSettled)
}

// consumer returns the consumer of b's deliveries, or nil if there are none.
func (b Batch) consumer() (*Consumer, error) {
	if len(b) == 0 {
		return nil, nil
	}
	c := b[0].consumer
	if slices.ContainsFunc(b, func(d *Delivery) bool { return d.consumer != c }) {
		return nil, wire.Invalid.Errorf("a batch has deliveries of several consumers: make a batch for each")
	}
	return c, nil
}

// cutHome splits b into the deliveries that came through the same attachment as the first, and the
// rest. It does not change b. It is not an iterator, because that would cost an allocation for each
// message.
func (b Batch) cutHome() (part, rest Batch) {
	if !slices.ContainsFunc(b, func(d *Delivery) bool { return d.from != b[0].from }) {
		return b, nil
	}
	for _, d := range b {
		if d.from == b[0].from {
			part = append(part, d)
		} else {
			rest = append(rest, d)
		}
	}
	return part, rest
}
