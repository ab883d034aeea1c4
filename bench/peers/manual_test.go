package main

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
	"github.com/skeinmq/skein/bench/peers/internal/figures"
)

func TestTheManualHasItsMarkers(t *testing.T) {
	assert.NoError(t, checkManual("../../docs"))
}

func TestWriteGivesFiguresRatiosDashesAndAChart(t *testing.T) {
	chosen, err := choose("--rows", []string{"push-64", "goroutines"}, rows, func(r row) string { return r.name })
	require.NoError(t, err)
	c := &comparison{rows: chosen, libraries: libraries}
	c.plan()
	c.cell(driver.Skein, stream(64)).samples = rated(9e6, 8e6, 7e6)
	c.cell(libzmq, stream(64)).samples = rated(2e6)
	c.cell(driver.GoZMQ, stream(64)).err = errors.New("lost")
	c.cell(driver.Raw, stream(64)).samples = rated(16e6)
	c.cell(driver.Skein, chosen[1].Workload).samples = rated(6e6)

	docs := t.TempDir()
	overview, details := places(docs)
	var markers []byte
	for _, place := range []figures.Place{overview, details} {
		begin, end := place.Markers()
		markers = append(markers, begin+end...)
	}
	require.NoError(t, os.WriteFile(overview.Page(), markers, 0o600))
	require.NoError(t, c.writeManual(docs, ""))

	page, err := os.ReadFile(overview.Page())
	require.NoError(t, err)
	text := strings.Join(strings.Fields(string(page)), " ")
	assert.Contains(t, text, "64 B | 8.00 M | 2.00 M | failed | 16.0 M | 4.00× |")
	assert.Equal(t, 1, strings.Count(text, "8.00 M"), "a figure stands once")
	assert.Contains(t, strings.Join(strings.Fields(c.tables(everyRow)), " "),
		"64 B | 8.00 M (7.00–9.00) | 2.00 M (2.00–2.00) | failed | 16.0 M (16.0–16.0) | 4.00× | 0.50× | – |")
	assert.Contains(t, text, "one PUSH | 6.00 M (6.00–6.00) | – | – | – | – | – | 0.75× |")
	chart, err := os.ReadFile(filepath.Join(docs, chartName))
	require.NoError(t, err)
	assert.Contains(t, string(chart), "8.00 M")
}

func TestCallsHaveTablesOfTheirOwnAndNoBars(t *testing.T) {
	chosen, err := choose("--rows", []string{"push-64", "req-64", "call-*"}, rows, func(r row) string { return r.name })
	require.NoError(t, err)
	c := &comparison{rows: chosen, libraries: libraries}
	rates := map[string]float64{driver.Skein: 8000, driver.GRPC: 1000, driver.DRPC: 2000, driver.NATS: 4000}
	for _, ce := range c.plan() {
		rate := cmp.Or(rates[ce.library], 500)
		ce.samples = []sample{{driver.Result{Rate: rate}, 1e6 / rate}}
	}

	text := strings.Join(strings.Fields(c.tables(everyRow)), " ")
	for _, line := range []string{
		"| Workload | Skein | gRPC | drpc | NATS | Skein ÷ gRPC | Skein ÷ drpc | Skein ÷ NATS |",
		"| 64 callers | 8.00 k (8.00–8.00) | 1.00 k (1.00–1.00) | 2.00 k (2.00–2.00) | 4.00 k (4.00–4.00) | 8.00× | 4.00× | 2.00× |",
		"| Items of a server stream | 125 (125–125) | 1000 (1000–1000) | 500 (500–500) | – | 0.12× | 0.25× | – |",
		"| 64 goroutines on one REQ | 8.00 k (8.00–8.00) | – | – | – | – | – | – |",
	} {
		assert.Contains(t, text, line)
	}
	chart, err := c.chart()
	require.NoError(t, err)
	assert.Contains(t, string(chart), "PUSH/PULL")
	for _, absent := range []string{"gRPC", "drpc", "NATS", "caller", "one REQ"} {
		assert.NotContains(t, string(chart), absent)
	}
}
