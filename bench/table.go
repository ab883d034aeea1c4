package bench

import (
	"bytes"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/skeinmq/skein/bench/internal/workload"
)

// WriteTable writes the report for people to read. Its layout may change;
// scripts should use [Report.WriteJSON].
func (r *Report) WriteTable(w io.Writer) error {
	var b bytes.Buffer
	fmt.Fprintf(&b, "Skein on %s %s/%s, CPUs: %d", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.GOMAXPROCS(0))
	if r.server != "" {
		fmt.Fprintf(&b, ", server: %s", r.server)
	}
	b.WriteString("\n")
	writeSection(&b, "Throughput", r.throughput())
	writeSection(&b, "Round trip through Request and Serve, in µs", r.roundTrips())
	writeSection(&b, "Typed calls", r.rates("calls/s", isCalls))
	writeSection(&b, "Durable queue, each message synced before it is confirmed", r.rates("msg/s", isDurable))
	for _, s := range r.skipped {
		fmt.Fprintf(&b, "\nSkipped %s: %s\n", s.Pattern, s.Reason)
	}
	_, err := b.WriteTo(w)
	return err
}

// throughput puts a workload's plain and envelope rows side by side.
func (r *Report) throughput() [][]string {
	const keyColumns = 3
	lines := [][]string{{"pattern", "transport", "size"}}
	var kinds []bool
	for _, row := range r.rows {
		if isDurable(row.Pattern) || isCalls(row.Pattern) {
			continue
		}
		if !slices.Contains(kinds, row.Envelope) {
			kinds = append(kinds, row.Envelope)
			lines[0] = append(lines[0], row.form()+" msg/s", "MB/s")
		}
		key := []string{row.title(), row.Transport, workload.FormatSize(row.Size)}
		if !slices.Equal(lines[len(lines)-1][:keyColumns], key) {
			lines = append(lines, key)
		}
		last := &lines[len(lines)-1]
		*last = append(*last, grouped(row.Rate), fmt.Sprintf("%.1f", row.Megabytes))
	}
	return lines
}

func isCalls(pattern string) bool { return pattern == workload.RPC }

// rates lists the rows of patterns that have no plain form to set beside them.
func (r *Report) rates(unit string, shown func(pattern string) bool) [][]string {
	lines := [][]string{{"pattern", "transport", "size", unit, "MB/s"}}
	for _, row := range r.rows {
		if shown(row.Pattern) {
			lines = append(lines, []string{
				row.title(), row.Transport, workload.FormatSize(row.Size), grouped(row.Rate), fmt.Sprintf("%.1f", row.Megabytes),
			})
		}
	}
	return lines
}

func (r *Report) roundTrips() [][]string {
	lines := [][]string{{"messages", "transport", "size", "p50", "p90", "p99", "p99.9", "max"}}
	for _, row := range r.rows {
		if p := row.RoundTrip; p != nil {
			line := []string{row.form(), row.Transport, workload.FormatSize(row.Size)}
			for _, us := range []float64{p.P50, p.P90, p.P99, p.P999, p.Max} {
				line = append(line, fmt.Sprintf("%.1f", us))
			}
			lines = append(lines, line)
		}
	}
	return lines
}

// writeSection writes a heading line and the lines under it, if there are any,
// with the first column to the left and the others to the right.
func writeSection(b *bytes.Buffer, title string, lines [][]string) {
	if len(lines) == 1 {
		return
	}
	width := 0
	for _, line := range lines {
		width = max(width, len(line[0]))
	}
	fmt.Fprintf(b, "\n%s\n", title)
	tw := tabwriter.NewWriter(b, 0, 0, 0, ' ', tabwriter.AlignRight)
	for _, line := range lines {
		fmt.Fprintf(tw, "%-*s\t  %s\t\n", width, line[0], strings.Join(line[1:], "\t  "))
	}
	tw.Flush()
}

func (r row) title() string {
	switch {
	case r.Subscribers > 0:
		return fmt.Sprintf("%s, 1 to %d", r.Pattern, r.Subscribers)
	case r.InFlight > 0:
		return fmt.Sprintf("%s, %d in flight", r.Pattern, r.InFlight)
	case r.Callers == 1:
		return r.Pattern + ", 1 caller"
	case r.Callers > 1:
		return fmt.Sprintf("%s, %d callers", r.Pattern, r.Callers)
	}
	return r.Pattern
}

func (r row) form() string {
	if r.Envelope {
		return "envelope"
	}
	return "plain"
}

// grouped writes a whole number with commas between its thousands.
func grouped(n float64) string {
	s := fmt.Sprintf("%.0f", n)
	for i := len(s) - 3; i > 0; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}
