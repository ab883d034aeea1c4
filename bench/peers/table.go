package main

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

const dash = "–"

var percentiles = []struct {
	name string
	of   metric
}{
	{"p50", func(s sample) float64 { return s.P50 }},
	{"p99", func(s sample) float64 { return s.P99 }},
	{"p99.9", func(s sample) float64 { return s.P999 }},
}

// tables returns the figures as Markdown that also reads well in a terminal.
func (c *comparison) tables() string {
	var rates, times, cpu [][]string
	for _, r := range c.rows {
		if r.latency() {
			for _, p := range percentiles {
				times = append(times, c.line(r.title+", "+p.name, r, p.of, plain))
			}
		} else {
			own := dash
			if r.manySenders() {
				own = formatRatio(ratio(c.cell(driver.Skein, r.Workload), c.cell(driver.Skein, oneToOne), rate))
			}
			rates = append(rates, append(c.line(r.title, r, rate, scaled), own))
		}
		if r.Rate == 0 { // a paced sender's time goes on watching the clock
			cpu = append(cpu, c.line(r.title, r, func(s sample) float64 { return s.cpu }, plain))
		}
	}
	head := []string{"Workload"}
	for _, lib := range c.libraries {
		head = append(head, lib.title)
	}
	head = append(head, "Skein ÷ libzmq", "Skein ÷ raw TCP")
	return markdown("Messages a second; higher is better.", append(slices.Clip(head), "Skein ÷ one-to-one"), rates) +
		markdown("Latency in microseconds; lower is better.", head, times) +
		markdown("CPU nanoseconds a message, of both processes; lower is better.", head, cpu)
}

func (c *comparison) line(title string, r row, m metric, format func(summary) string) []string {
	line := []string{title}
	for _, lib := range c.libraries {
		ce := c.cell(lib.name, r.Workload)
		switch s, ok := ce.summary(m); {
		case ok:
			line = append(line, format(s))
		case ce != nil && ce.err != nil:
			line = append(line, "failed")
		default:
			line = append(line, dash)
		}
	}
	for _, other := range []string{libzmq, driver.Raw} {
		line = append(line, formatRatio(ratio(c.cell(driver.Skein, r.Workload), c.cell(other, r.Workload), m)))
	}
	return line
}

func plain(s summary) string { return inUnit(s, 1, "") }

func scaled(s summary) string {
	unit, name := unitOf(s.median)
	return inUnit(s, unit, name)
}

func unitOf(v float64) (unit float64, name string) {
	switch {
	case v >= 1e6:
		return 1e6, " M"
	case v >= 1e3:
		return 1e3, " k"
	}
	return 1, ""
}

func inUnit(s summary, unit float64, name string) string {
	return fmt.Sprintf("%s%s (%s–%s)", digits(s.median/unit), name, digits(s.low/unit), digits(s.high/unit))
}

func formatRatio(v float64, ok bool) string {
	if !ok {
		return dash
	}
	return fmt.Sprintf("%.2f×", v)
}

func markdown(caption string, head []string, lines [][]string) string {
	if len(lines) == 0 {
		return ""
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n\n", caption)
	w := tabwriter.NewWriter(&b, 0, 0, 1, ' ', 0)
	for _, line := range slices.Concat([][]string{head, slices.Repeat([]string{"---"}, len(head))}, lines) {
		fmt.Fprintf(w, "| %s\t|\n", strings.Join(line, "\t| "))
	}
	_ = w.Flush() // a Builder cannot fail
	return b.String()
}
