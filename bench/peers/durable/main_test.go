package main

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var rabbitFlag = flag.String("rabbitmq", "", "a rabbitmq-server, for the test that starts three nodes of it")

func TestMain(m *testing.M) {
	serveIfAsked()
	m.Run()
}

// runBriefly returns the report of one short round, once it has seen that the run wrote only
// its own table and left no files.
func runBriefly(t *testing.T, o options, progress io.Writer) string {
	o.Rounds, o.Duration, o.Dir, o.Write, o.Docs = 1, time.Millisecond, t.TempDir(), true, t.TempDir()
	begin, end := o.place().Markers()
	otherBegin, otherEnd := options{Replicated: !o.Replicated}.place().Markers()
	other := otherBegin + "other" + otherEnd
	require.NoError(t, os.WriteFile(o.place().Page(), []byte(other+begin+"old"+end+"rest"), 0o644))
	var out strings.Builder
	require.NoError(t, o.run(t.Context(), &out, progress))

	page, err := os.ReadFile(o.place().Page())
	require.NoError(t, err)
	assert.Equal(t, other+begin+"\n\n"+out.String()+"\n"+end+"rest", string(page))
	left, err := os.ReadDir(o.Dir)
	require.NoError(t, err)
	assert.Empty(t, left)
	return out.String()
}

func TestARunWritesOnlyItsOwnTableAndLeavesNoFiles(t *testing.T) {
	assert.Regexp(t, `\| 256 \| default, not synced \| [1-9]`, runBriefly(t, options{}, io.Discard))
}

func TestWithoutRabbitMQReplicasAreComparedAndTheGapIsNamed(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	var progress strings.Builder
	report := runBriefly(t, options{Replicated: true}, &progress)

	assert.Contains(t, progress.String(), "RabbitMQ is left out")
	assert.Contains(t, report, "no RabbitMQ")
	assert.Regexp(t, `\| Skein, three replicas \| \d.* \| \d`, report)
	assert.Regexp(t, `\| JetStream \| \d.* \| \d`, report)
	assert.Contains(t, report, "| The faster of those two | – | – |")
}

func TestRabbitMQIsMeasuredAndItsVersionGiven(t *testing.T) {
	if *rabbitFlag == "" {
		t.Skip("RabbitMQ is slow to start: give -rabbitmq PROGRAM")
	}
	report := runBriefly(t, options{Replicated: true, RabbitMQ: *rabbitFlag}, io.Discard)
	assert.Regexp(t, `RabbitMQ \d+\.\d+\.\d+ on Erlang`, report)
	assert.Regexp(t, `\| The faster of those two \| \d.* \| \d`, report)
}

func TestARabbitMQThatCannotBeUsedIsRefusedBeforeAnyRun(t *testing.T) {
	for want, o := range map[string]options{
		"--rabbitmq must name":          {Replicated: true, RabbitMQ: filepath.Join(t.TempDir(), "absent")},
		"--rabbitmq needs --replicated": {RabbitMQ: "rabbitmq-server"},
	} {
		o.Rounds, o.Duration = 1, time.Millisecond
		var out strings.Builder
		assert.ErrorContains(t, o.run(t.Context(), &out, &out), want)
		assert.Empty(t, out.String())
	}
}

func TestTheFasterPeerIsChosenInEachRound(t *testing.T) {
	found := results{rates: map[cell][]float64{
		{skeinSet, 256}:      {600, 800, 1000},
		{natsCluster, 256}:   {300, 100, 100},
		{rabbitCluster, 256}: {100, 200, 200},
		{skein, 256}:         {1200, 3200, 1000},
	}}
	tables := found.replicatedTables()
	for _, line := range []string{
		"| Skein, three replicas | – | 800 (600–1000) |",
		"| JetStream | – | 8.00 (2.00–10.00) |",
		"| RabbitMQ | – | 5.00 (4.00–6.00) |",
		"| The faster of those two | – | 4.00 (2.00–5.00) |",
		"| Skein, unreplicated | – | 0.50 (0.25–1.00) |",
	} {
		assert.Contains(t, tables, line)
	}
}

func TestTheManualHasTheMarkersOfBothComparisons(t *testing.T) {
	for _, replicated := range []bool{false, true} {
		assert.NoError(t, options{Replicated: replicated, Docs: "../../../docs"}.place().Check())
	}
}
