package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/feed"
)

func TestTheFeedPagesSampleReadsLiveUpdates(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "feeds.md"))
	require.NoError(t, err)
	_, sample, _ := strings.Cut(string(page), "```python")
	sample, _, _ = strings.Cut(sample, "```")
	sample += "print(topic.decode(), kind, value, deleted)\n"

	type quote struct{ Bid int }
	ctx, publisher := testContext(t), feed.Feed[quote]{Name: "prices"}.NewPublisher(feed.Config{})
	defer publisher.Close()
	require.NoError(t, publisher.Set(ctx, "eu.old", quote{1}))
	addr, err := publisher.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	python := startPython(t, "sub = stock(zmq.SUB)\nsub.connect(args[0])\n"+sample+sample, addr)

	require.NoError(t, publisher.WaitSubscriber(ctx, "eu.gold"))
	require.NoError(t, publisher.Set(ctx, "us.gold", quote{2}))
	require.NoError(t, publisher.Set(ctx, "eu.gold", quote{3}))
	python.expect("eu.gold object {'Bid': 3} False")
	require.NoError(t, publisher.Delete(ctx, "eu.old"))
	python.expect("eu.old none None True")
}
