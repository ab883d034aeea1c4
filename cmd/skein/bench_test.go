package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type benchRow struct {
	Pattern, Transport string
	Size, Subscribers  int
	Messages, Callers  int
	Seconds            float64
	RoundTrip          map[string]float64 `json:"round_trip_us"`
}

func benchRows(t *testing.T, args ...string) []benchRow {
	t.Helper()
	got := skein(t.Context(), append([]string{"bench", "--json"}, args...)...)
	require.Equal(t, exitOK, got.status, got.stderr)
	var report struct{ Rows []benchRow }
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &report))
	assert.Equal(t, len(report.Rows), strings.Count(got.stderr, "\n"), "a line of progress for each row")
	return report.Rows
}

func TestBenchDeliversTheCountInEveryDefaultRow(t *testing.T) {
	rows := benchRows(t, "--count", "50")
	require.Len(t, rows, 3+4*3*3*2+3*3)
	for _, row := range rows {
		assert.Equal(t, 50*max(row.Subscribers, 1), row.Messages, "%+v", row)
		assert.Equal(t, row.Pattern == "req-rep", row.RoundTrip != nil, "%+v", row)
	}
}

func TestBenchDurableRowsLeaveNothingInTheirDirectory(t *testing.T) {
	dir := t.TempDir()
	rows := benchRows(t, "--patterns", "Durable", "--dir", dir, "--duration", "5ms")
	require.Len(t, rows, 3)
	assert.Equal(t, "durable-receive", rows[2].Pattern)
	assert.Positive(t, rows[2].Messages)
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestBenchRowsEndAfterTheirDuration(t *testing.T) {
	rows := benchRows(t, "--duration", "5ms", "--transports", "tcp", "--sizes", "4k", "--envelopes", "off")
	require.Len(t, rows, 4)
	for _, row := range rows {
		assert.Positive(t, row.Messages, "%+v", row)
	}
}

func TestBenchCallsHaveSixtyFourCallersUnlessTold(t *testing.T) {
	for want, flags := range map[int][]string{
		64: {"--sizes", "64", "--duration", "5ms"},
		3:  {"--sizes", "64", "--duration", "5ms", "--callers", "3"},
		8:  {"--sizes", "16MiB", "--count", "2"},
	} {
		rows := benchRows(t, append(flags, "--patterns", "RPC", "--transports", "tcp")...)
		require.Len(t, rows, 1)
		assert.Equal(t, want, rows[0].Callers)
		assert.Positive(t, rows[0].Messages)
	}
}

func TestBenchTakesFlagsAsPeopleTypeThem(t *testing.T) {
	got := skein(t.Context(), "bench", "--pattern", "Req-Rep, req-rep", "--transports", " INPROC",
		"--sizes", "64, 1kib,1024", "--envelopes", "ON", "--count", "10")
	require.Equal(t, exitOK, got.status, got.stderr)
	assert.Equal(t, "[1/2] req-rep inproc 64 B envelope\n[2/2] req-rep inproc 1 KiB envelope\n", got.stderr)
	assert.Contains(t, got.stdout, "envelope msg/s")
	assert.Contains(t, got.stdout, "p99")
}

func TestBenchServerServesClientsUntilInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	stdout, w := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer w.Close()
		status <- run(ctx, []string{"bench", "--bind", "tcp://127.0.0.1:*"}, strings.NewReader(""), w, io.Discard)
	}()
	addr, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)

	for range 2 {
		assert.Len(t, benchRows(t, "--connect", strings.TrimSpace(addr), "--count", "10", "--sizes", "64"), 4*2+1)
	}
	interrupt()
	assert.Equal(t, exitOK, <-status)
}

func TestBenchSaysWhenItWasInterrupted(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	interrupt()
	got := skein(ctx, "bench")
	assert.Equal(t, exitInterrupted, got.status)
	assert.True(t, strings.HasSuffix(got.stderr, "skein: interrupted\n"), got.stderr)
}

// A parent's death, by whatever signal, reaches its child as the end of input.
func TestBenchChildExitsWhenItsInputEnds(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	child := exec.CommandContext(ctx, os.Args[0], "bench", "--child", "--bind", "tcp://127.0.0.1:*")
	stdin, err := child.StdinPipe()
	require.NoError(t, err)
	stdout, err := child.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, child.Start())
	_, err = bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, stdin.Close())
	assert.NoError(t, child.Wait())
}

func TestProgressOnATerminalKeepsToOneLine(t *testing.T) {
	var out strings.Builder
	p := progress{w: &out, terminal: true}
	p.show(1, 2, "long")
	p.show(2, 2, "x")
	p.clear()
	assert.Equal(t, "\r[1/2] long\r[2/2] x   \r            \r", out.String())
}
