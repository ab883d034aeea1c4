package main

import (
	"context"
	"time"

	"github.com/skeinmq/skein/jms"
)

const (
	// batchTime, maxBatch and maxBatchBytes bound what get has printed and not
	// yet acknowledged.
	batchTime     = 20 * time.Millisecond
	maxBatch      = 4096
	maxBatchBytes = 8 << 20
	// replicatedBatchTime is batchTime for a replica set, whose every answer waits for a
	// majority's sync. A batch must outlast several such syncs, or each batch would have
	// only one message.
	replicatedBatchTime = 250 * time.Millisecond
	// A write counts as stalled after stallTime. The leases of the messages that were
	// printed before it are then extended by stallLease, to keep them from other consumers.
	stallTime  = 100 * time.Millisecond
	stallLease = 365 * 24 * time.Hour
)

// A batch prints the messages of a ClientAck session, and acknowledges them together. An
// Ack applies to every message that the session has received, so a batch calls Ack only
// when each of those has been written or returned.
type batch struct {
	out    *output
	acking context.Context // outlasts Ctrl-C

	printed []*jms.Delivery
	start   uint64 // out.written when the batch began

	unsure uint64 // printed, in batches whose Ack failed
	cause  error
}

func (b *batch) full() bool {
	return len(b.printed) >= maxBatch || b.out.written-b.start >= maxBatchBytes
}

// print writes and flushes d. While the output is stalled, as by a pager, the lines before
// d cannot be acknowledged. So print extends their leases, to keep the stall from causing
// their redelivery.
func (b *batch) print(d *jms.Delivery) error {
	earlier, extended := b.printed, make(chan struct{})
	stall := time.AfterFunc(stallTime, func() {
		defer close(extended)
		for _, held := range earlier {
			_ = held.Extend(b.acking, stallLease) // a failure shows in the Ack
		}
	})
	err := b.out.printMessage(d.Message)
	if !stall.Stop() {
		<-extended
	}
	if err != nil {
		_ = d.RejectFor(b.acking, 0) // d leaves the session even if the rejection does not reach its home
		return err
	}
	b.printed = append(b.printed, d)
	return nil
}

func (b *batch) acknowledge() {
	if len(b.printed) == 0 {
		return
	}
	if err := b.printed[len(b.printed)-1].Ack(b.acking); err != nil {
		b.unsure, b.cause = b.unsure+uint64(len(b.printed)), explain(b.acking, err)
	}
	b.printed, b.start = nil, b.out.written
}
