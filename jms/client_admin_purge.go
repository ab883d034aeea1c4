package jms

import (
	"context"
	"slices"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// PurgeConfig chooses the messages to purge. It needs IDs or a Selector, and with both a
// message must pass both.
type PurgeConfig struct {
	// IDs has up to 10,000 message ids.
	IDs      []string
	Selector string
	// Progress, if set, is given the counts so far after each of the node's answers.
	Progress func(PurgeResult)
}

// A PurgeResult says what PurgeSelected has done.
type PurgeResult struct {
	Dropped int64 `json:"dropped"`
	// Held counts the chosen messages that were left, because a consumer held them or they
	// were being handed to another node.
	Held int64 `json:"held"`
	// Missing has the IDs that no chosen message had.
	Missing []string `json:"missing,omitempty"`
}

// PurgeSelected deletes the chosen messages of a queue for good, whether they are ready, delayed,
// retrying or waiting in a message group. The queue may be any that Stats shows. Messages that
// arrive after PurgeSelected has begun stay, and so may a message that is delivered meanwhile.
//
// The node works in short steps, and syncs each step. After an error, the result counts the steps
// that were confirmed, and PurgeSelected can be called again for the rest.
func (a *Admin) PurgeSelected(ctx context.Context, queue Destination, cfg PurgeConfig) (result PurgeResult, _ error) {
	op, err := choiceOp(wire.PurgeSelected, queue, cfg.Selector, cfg.IDs)
	if err != nil {
		return result, err
	}
	found := map[string]bool{}
	for page, err := range a.pages(ctx, op) {
		if err != nil {
			return result, err
		}
		result.Dropped, result.Held = result.Dropped+page.Count, result.Held+page.Left
		for _, id := range page.Inspection.IDs {
			found[id] = true
		}
		if cfg.Progress != nil {
			cfg.Progress(result)
		}
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(cfg.IDs))) {
		if !found[id] {
			result.Missing = append(result.Missing, id)
		}
	}
	return result, nil
}
