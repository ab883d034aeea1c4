package main

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

func TestRewritingChangesOnlyWhatIsBetweenTheMarks(t *testing.T) {
	page := "above\n" + beginMark + "old" + endMark + "\nbelow\n"
	for range 2 {
		var err error
		page, err = replaceMarked(page, "new $1\n")
		require.NoError(t, err)
		assert.Equal(t, "above\n"+beginMark+"\n\nnew $1\n\n"+endMark+"\nbelow\n", page)
	}
}

func TestRewritingRefusesAPageWithoutOnePairOfMarks(t *testing.T) {
	for _, page := range []string{"", beginMark, endMark, endMark + beginMark, beginMark + endMark + endMark} {
		_, err := replaceMarked(page, "new")
		assert.ErrorContains(t, err, beginMark, "%q", page)
	}
}

func TestTheManualHasItsMarks(t *testing.T) {
	_, err := pageWith("../../docs", "")
	assert.NoError(t, err)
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
	require.NoError(t, os.WriteFile(filepath.Join(docs, pageName), []byte(beginMark+endMark), 0o600))
	require.NoError(t, c.writeManual(docs, c.tables()))

	page, err := os.ReadFile(filepath.Join(docs, pageName))
	require.NoError(t, err)
	text := strings.Join(strings.Fields(string(page)), " ")
	assert.Contains(t, text, "64 B | 8.00 M (7.00–9.00) | 2.00 M (2.00–2.00) | failed | 16.0 M (16.0–16.0) | 4.00× | 0.50× | – |")
	assert.Contains(t, text, "one PUSH | 6.00 M (6.00–6.00) | – | – | – | – | – | 0.75× |")
	chart, err := os.ReadFile(filepath.Join(docs, chartName))
	require.NoError(t, err)
	assert.Contains(t, string(chart), "8.00 M")
}
