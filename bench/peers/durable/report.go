package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	beginMark = "<!-- begin durable figures -->"
	endMark   = "<!-- end durable figures -->"
)

var comparisons = []struct {
	against cell
	title   string
	goal    string
}{
	{cell{natsSync, 1}, "`SyncAlways`", "target 1×"},
	{cell{natsSync, 256}, "`SyncAlways`", "target 15×"},
	{cell{natsUnsynced, 256}, "default, not synced", "aim 1×"},
}

func (o options) report(rates map[cell][]float64) string {
	var b strings.Builder
	fmt.Fprintf(&b, "- Machine: %d cores, %s/%s\n- Versions: nats-server %s, nats.go %s, %s\n"+
		"- Figures: messages a second, as the median (lowest–highest) of %d rounds, of %v a run\n\n",
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, server.VERSION, nats.Version, runtime.Version(), o.Rounds, o.Duration)
	b.WriteString("| In flight | JetStream's setting | Skein, synced | JetStream | Skein ÷ JetStream | Goal |\n|---|---|---|---|---|---|\n")
	for _, c := range comparisons {
		ours, theirs := rates[cell{skein, c.against.inFlight}], rates[c.against]
		ratios := make([]float64, len(ours))
		for round := range ratios {
			ratios[round] = ours[round] / theirs[round]
		}
		fmt.Fprintf(&b, "| %d | %s | %s | %s | %s | %s |\n",
			c.against.inFlight, c.title, spread(ours, 0), spread(theirs, 0), spread(ratios, 2), c.goal)
	}
	return b.String()
}

// spread writes the median and range of at least one value.
func spread(values []float64, decimals int) string {
	v, n := slices.Sorted(slices.Values(values)), len(values)
	return fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, (v[(n-1)/2]+v[n/2])/2, decimals, v[0], decimals, v[n-1])
}

func (o options) page() string { return filepath.Join(o.Docs, "benchmarks.md") }

// pageWith returns the page at path with text between the marks.
func pageWith(path, text string) (string, error) {
	page, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("%w: give the manual's directory as --docs", err)
	}
	before, rest, _ := strings.Cut(string(page), beginMark)
	_, after, ok := strings.Cut(rest, endMark)
	if !ok {
		return "", fmt.Errorf("%s must have %s, and then %s", path, beginMark, endMark)
	}
	return before + beginMark + "\n\n" + text + "\n" + endMark + after, nil
}
