package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

func TestTopShowsDepthAndThenRates(t *testing.T) {
	h := startHome(t, "--admin")
	h.do(numbered(3), "put queue:q")
	assert.Regexp(t, `(?s)QUEUE +DEPTH.*\nq +3 +- +- +0 .*\nq +3 +0 +0 +0 `, h.do("", "top --count 2 --interval 1ms"))
	assert.Contains(t, h.do("", "top --count 1 --json"), `"messages":3`)
}

func TestARateIsPerSecondAndSurvivesARestart(t *testing.T) {
	assert.InDelta(t, 5, *rate(10, 20, 2*time.Second), 0)
	assert.InDelta(t, 2, *rate(10, 4, 2*time.Second), 0)
}

func TestAFrameFitsItsTerminalAndEscapesAPeersText(t *testing.T) {
	n := topNode{Endpoint: "tcp://127.0.0.1:7400", Peers: []topPeer{{PeerStats: jms.PeerStats{Error: "\x1b]0;title\a"}}}}
	for i := range 100 {
		n.Queues = append(n.Queues, topQueue{queueEntry: queueEntry{QueueStats: jms.QueueStats{Name: fmt.Sprint(strings.Repeat("注文", 30), i)}}})
	}
	screen := topFrame{Nodes: []topNode{n, n}}.screen(80, 24, false)
	screen = strings.NewReplacer(cursorHome, "", clearLine, "", clearBelow, "").Replace(screen)
	assert.NotContains(t, screen, "\x1b")
	assert.Contains(t, screen, " more")
	require.Less(t, strings.Count(screen, "\n"), 24)
	for line := range strings.Lines(screen) {
		assert.Less(t, displayWidth(strings.TrimSuffix(line, "\n")), 80)
	}
}
