package jms

import (
	"cmp"
	"context"
	"slices"
)

// batchFill is the state of the batch that a consumer is filling. The batch's messages stay among
// the fetched messages until it is complete. So no home counts or times them before then, and
// nothing needs undoing if a context ends or a link is lost.
//
// Only one call fills a batch at a time, since two calls would each get half a batch.
type batchFill struct {
	wanted     int    // how many messages that call asks for, or 0 if there is no call
	progress   signal // wakes the call that is filling
	nextFiller signal // wakes the next

	// cutAt is the length of the last batch if the next message could not join it, and otherwise
	// zero.
	cutAt int
	// lastHome is the attachment that the last batch of a transaction came from.
	lastHome *attachment
}

// awaitBatch waits for a batch, and returns how many of the first fetched messages are in it.
func (c *Consumer) awaitBatch(ctx context.Context, cfg *BatchConfig) (count int, err error) {
	if err := c.client.await(ctx, &c.nextFiller, func() bool { return c.wanted == 0 }); err != nil {
		return 0, c.explain(err)
	}
	defer func() { c.stopFilling(err != nil) }()
	for count == 0 { // another call, or a lost link, may take what has come
		c.want(cfg)
		if err := c.awaitMessage(ctx, false); err != nil {
			return 0, err
		}
		if err := c.awaitRest(ctx, cfg); err != nil {
			return 0, err
		}
		candidates := c.fetched
		if c.mode() == Transacted {
			candidates = c.chooseHome()
		}
		var cut bool
		c.cutAt = 0
		count, cut = cfg.fit(candidates)
		if cut {
			c.cutAt = count
		}
	}
	return count, nil
}

// want sets how many messages the homes are asked for. After a batch that was cut short it asks for
// twice as many as it has, and not for the whole Size. Otherwise each small batch in a series would
// fetch a large batch, and give most of it back.
func (c *Consumer) want(cfg *BatchConfig) {
	c.wanted = cfg.Size
	if c.cutAt > 0 {
		c.wanted = min(cfg.Size, 2*max(c.cutAt, len(c.fetched)))
	}
}

// awaitRest waits until the batch can have no more messages, or its time is up.
func (c *Consumer) awaitRest(ctx context.Context, cfg *BatchConfig) error {
	filling, cancel := context.WithTimeout(ctx, cfg.Wait)
	defer cancel()
	_ = c.client.await(filling, &c.progress, func() bool { // the causes that matter are below
		if count, cut := cfg.fit(c.fetched); cut || count == cfg.Size || c.failure() != nil {
			return true
		}
		c.want(cfg)
		c.topUp()
		return false
	})
	return c.explain(cmp.Or(c.client.Err(), ctx.Err(), c.failure()))
}

// fit returns how many of the first messages make a batch. cut says that something other than Size
// keeps the next message out, whether or not that message has arrived.
func (cfg *BatchConfig) fit(messages []fetched) (count int, cut bool) {
	bytes := 0
	for count < min(len(messages), cfg.Size) {
		f := &messages[count]
		bytes += len(f.envelope)
		// This message may be why its last batch failed, and this may be its last delivery.
		alone := f.Count > 1 || f.Alone
		if count > 0 && (alone || bytes > cfg.MaxBytes) {
			return count, true
		}
		count++
		if alone || bytes >= cfg.MaxBytes {
			return count, true
		}
	}
	return count, false
}

// chooseHome moves one home's fetched messages to the front, and returns them. It prefers a
// different home from last time, so that a near home does not starve the rest.
func (c *Consumer) chooseHome() []fetched {
	if len(c.fetched) == 0 {
		return nil
	}
	other := slices.IndexFunc(c.fetched, func(f fetched) bool { return f.from != c.lastHome })
	home := c.fetched[max(0, other)].from
	c.lastHome = home
	if home.fetchedCount < len(c.fetched) {
		rest := slices.DeleteFunc(slices.Clone(c.fetched), func(f fetched) bool { return f.from == home })
		c.fetched = append(slices.DeleteFunc(c.fetched, func(f fetched) bool { return f.from != home }), rest...)
	}
	return c.fetched[:home.fetchedCount]
}

// stopFilling lets the next call fill a batch. failed says that this call will take no batch.
func (c *Consumer) stopFilling(failed bool) {
	c.wanted = 0
	c.nextFiller.wake(1)
	if failed {
		for _, a := range c.attachments {
			c.releaseExcess(a)
		}
		c.arrival.wake(len(c.fetched))
	}
	if len(c.fetched) > 0 && !c.armed {
		c.arm(maxFetchedWait)
	}
}
