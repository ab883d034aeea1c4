package main

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/bench/peers/internal/figures"
	"github.com/skeinmq/skein/bench/peers/internal/rig"
)

var rabbitFlag = flag.String("rabbitmq", "", "a rabbitmq-server, for the test of a whole run")

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("needs Linux's /proc")
	}
}

func TestANodeIsMeasuredTogetherApartAndIdle(t *testing.T) {
	needLinux(t)
	dir, g := t.TempDir(), rig.NewGroup(t.Context())
	t.Cleanup(func() { assert.NoError(t, g.Wait()) })
	node, err := startNode(g, "", dir)
	require.NoError(t, err)

	_, resident, err := node.memoryWithIdle(g.Context, 10)
	require.NoError(t, err)
	assert.Positive(t, resident)
	found := &results{samples: map[cell][]sample{}}
	for _, w := range []workload{{persistent: true, pairs: 2}, {pairs: 1, apart: true}} {
		require.NoError(t, w.run(g.Context, node, 10*time.Millisecond, found))
	}
	assert.Len(t, found.samples, 3)
	for _, samples := range found.samples {
		assert.Positive(t, samples[0].rate)
	}
}

func TestARunWritesItsTablesAndLeavesNoFiles(t *testing.T) {
	needLinux(t)
	if *rabbitFlag == "" {
		t.Skip("a whole run is slow: give -rabbitmq PROGRAM")
	}
	o := options{RabbitMQ: *rabbitFlag, Rounds: 1, Duration: time.Millisecond, Idle: 10, Dir: t.TempDir(), Write: true, Docs: t.TempDir()}
	place := figures.Place{Docs: o.Docs, Name: "amqp"}
	begin, end := place.Markers()
	require.NoError(t, os.WriteFile(place.Page(), []byte(begin+"old"+end), 0o644))
	var out strings.Builder
	require.NoError(t, o.run(t.Context(), &out, io.Discard))

	assert.Regexp(t, `RabbitMQ \d+\.\d+\.\d+ on Erlang`, out.String())
	assert.NotContains(t, out.String(), "| – |")
	page, err := os.ReadFile(place.Page())
	require.NoError(t, err)
	assert.Equal(t, begin+"\n\n"+out.String()+"\n"+end, string(page))
	left, err := os.ReadDir(o.Dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestARatioIsTheMedianOfTheRoundsOwnRatios(t *testing.T) {
	w := workload{persistent: true, pairs: 1, apart: true}
	report := options{}.report(&results{samples: map[cell][]sample{
		{w, true, skein}:  {{600, 1, 3}, {800, 1, 3}, {1000, 1, 3}},
		{w, true, rabbit}: {{300, 2, 4}, {100, 2, 4}, {200, 2, 4}},
	}})
	assert.Contains(t, report, "| Persistent, consuming alone | 800 (600–1000) | 200 (100–300) | 5.00 (2.00–8.00) |")
	assert.Contains(t, report, "| Persistent, consuming alone | 1.0 (1.0–1.0) | 2.0 (2.0–2.0) | 3.0 (3.0–3.0) | 4.0 (4.0–4.0) |")
}

func TestWhatCannotWorkIsRefusedBeforeAnyRun(t *testing.T) {
	for want, o := range map[string]options{
		"--rounds":   {},
		"--rabbitmq": {Rounds: 1, RabbitMQ: filepath.Join(t.TempDir(), "absent")},
		"--docs":     {Rounds: 1, Write: true, Docs: t.TempDir()},
	} {
		o.Idle, o.Duration = 1, time.Millisecond
		var out strings.Builder
		assert.ErrorContains(t, o.run(t.Context(), &out, &out), want)
		assert.Empty(t, out.String())
	}
}
