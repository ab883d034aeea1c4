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

const (
	socketCaption = "Messages a second; higher is better. Only Skein sends envelopes: in those rows the others send the bare payload."
	callCaption   = "Typed calls, or items of a stream, a second; higher is better."
)

// overview returns the median rates of the main rows, as Markdown.
func (c *comparison) overview() string {
	sockets, services := c.columns(c.socketLibraries(), libzmq), c.columns(c.callLibraries(), driver.GRPC)
	var rates, calls [][]string
	for _, r := range c.rows {
		switch {
		case r.calls():
			calls = append(calls, services.line(r.title, r, rate, medianOnly))
		case r.inOverview():
			rates = append(rates, sockets.line(r.title, r, rate, medianOnly))
		}
	}
	return markdown(socketCaption, sockets.head(), rates) + markdown(callCaption, services.head(), calls)
}

// tables returns the figures as Markdown that also reads well in a terminal. It gives
// the rate only of the rows for which showsRate is true.
func (c *comparison) tables(showsRate func(row) bool) string {
	sockets := c.columns(c.socketLibraries(), libzmq, driver.Raw)
	codecs := c.columns(c.librariesFor(driver.Workload{Server: driver.Object}), driver.Protobuf)
	services := c.columns(c.callLibraries(), driver.GRPC, driver.DRPC, driver.NATS)
	var rates, times, cpu, calls, callCPU, objects [][]string
	for _, r := range c.rows {
		switch {
		case r.latency():
			for _, p := range percentiles {
				times = append(times, sockets.line(r.title+", "+p.name, r, p.of, plain))
			}
		case !showsRate(r):
		case r.throughput():
			rates = append(rates, append(sockets.line(r.title, r, rate, scaled), c.againstBaseline(r)))
		case r.calls():
			calls = append(calls, services.line(r.title, r, rate, scaled))
		default:
			objects = append(objects, codecs.line(r.title, r, rate, scaled))
		}
		switch {
		case r.calls():
			callCPU = append(callCPU, services.line(r.title, r, cpuTime, plain))
		case r.sockets() && r.Rate == 0: // a paced sender spends its time watching the clock
			cpu = append(cpu, sockets.line(r.title, r, cpuTime, plain))
		}
	}
	return markdown(socketCaption, append(sockets.head(), "Skein ÷ bare one-to-one"), rates) +
		markdown("Latency in microseconds; lower is better.", sockets.head(), times) +
		markdown("CPU nanoseconds a message, of both processes; lower is better.", sockets.head(), cpu) +
		markdown(callCaption, services.head(), calls) +
		markdown("CPU nanoseconds a call or item, of both processes; lower is better.", services.head(), callCPU) +
		markdown("Structs of five fields, encoded and decoded, a second; higher is better.", codecs.head(), objects)
}

// againstBaseline divides Skein's rate in a row by its rate in that row's baseline.
func (c *comparison) againstBaseline(r row) string {
	w, ok := r.baseline()
	if !ok {
		return dash
	}
	return formatRatio(ratio(c.cell(driver.Skein, r.Workload), c.cell(driver.Skein, w), rate))
}

// librariesFor returns the libraries that can do a workload.
func (c *comparison) librariesFor(w driver.Workload) []library {
	return slices.DeleteFunc(slices.Clone(c.libraries), func(lib library) bool {
		_, ok := lib.adapt(w)
		return !ok
	})
}

func (c *comparison) socketLibraries() []library { return c.librariesFor(stream(64)) }

func (c *comparison) callLibraries() []library {
	return c.librariesFor(driver.Workload{Server: driver.Service, Client: driver.Callers})
}

// columns are those of one table: each library's figure, then Skein's over each rival's.
type columns struct {
	*comparison
	shown  []library
	rivals []string
}

func (c *comparison) columns(shown []library, rivals ...string) columns {
	return columns{c, shown, rivals}
}

func (c columns) head() []string {
	head := []string{"Workload"}
	for _, lib := range c.shown {
		head = append(head, lib.title)
	}
	for _, rival := range c.rivals {
		i := slices.IndexFunc(libraries, func(lib library) bool { return lib.name == rival })
		head = append(head, "Skein ÷ "+libraries[i].title)
	}
	return head
}

func (c columns) line(title string, r row, m metric, format func(summary) string) []string {
	line := []string{title}
	for _, lib := range c.shown {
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
	for _, other := range c.rivals {
		line = append(line, formatRatio(ratio(c.cell(driver.Skein, r.Workload), c.cell(other, r.Workload), m)))
	}
	return line
}

func plain(s summary) string { return inUnit(s, 1, "") }

func scaled(s summary) string {
	unit, name := unitOf(s.median)
	return inUnit(s, unit, name)
}

func medianOnly(s summary) string {
	unit, name := unitOf(s.median)
	return digits(s.median/unit) + name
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
