package manual

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern/feed"
)

func TestPublishingAndSubscribingToAFeed(t *testing.T) {
	type Quote struct{ Bid, Ask float64 }
	var Prices = feed.Feed[Quote]{Name: "prices"}
	ctx, cancel := patient(t)
	defer cancel()

	publisher := Prices.NewPublisher(feed.Config{})
	defer publisher.Close()
	err := publisher.Set(ctx, "eu.gold", Quote{Bid: 2210.5, Ask: 2211})
	require.NoError(t, err)
	require.NoError(t, publisher.Set(ctx, "eu.tin", Quote{}))
	addr, err := publisher.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	err = publisher.Delete(ctx, "eu.tin")
	require.NoError(t, err)

	subscriber := Prices.NewSubscriber(feed.Config{})
	defer subscriber.Close()
	err = subscriber.Subscribe("eu.")
	require.NoError(t, err)
	err = subscriber.Connect(addr)
	require.NoError(t, err)

	showLive := func(board map[string]Quote) {
		assert.Equal(t, map[string]Quote{"eu.gold": {2210.5, 2211}}, board)
		assert.NoError(t, publisher.Close())
	}
	showStale := func(cause error) {
		assert.ErrorIs(t, cause, feed.ErrDisconnected)
		cancel()
	}
	watch := func() error {
		board := map[string]Quote{}
		for u, err := range subscriber.Updates(ctx) {
			if err != nil {
				return err
			}
			switch u.Kind {
			case feed.Set:
				board[u.Topic] = u.Value
			case feed.Deleted:
				delete(board, u.Topic)
			case feed.Gap:
				showStale(u.Cause)
			case feed.Synced:
				showLive(board)
			}
		}
		return nil
	}
	assert.ErrorIs(t, watch(), context.Canceled)
}
