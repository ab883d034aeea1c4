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
	sockets := columns{c, c.socketLibraries(), []string{libzmq, driver.Raw}}
	codecs := columns{c, c.librariesFor(driver.Workload{Server: driver.Object}), []string{driver.Protobuf}}
	services := columns{c, c.librariesFor(driver.Workload{Server: driver.Service, Client: driver.Callers}), []string{driver.GRPC, driver.DRPC, driver.NATS}}
	var rates, times, cpu, calls, callCPU, objects [][]string
	for _, r := range c.rows {
		switch {
		case r.latency():
			for _, p := range percentiles {
				times = append(times, sockets.line(r.title+", "+p.name, r, p.of, plain))
			}
		case r.throughput():
			own := dash
			if w, ok := r.yardstick(); ok {
				own = formatRatio(ratio(c.cell(driver.Skein, r.Workload), c.cell(driver.Skein, w), rate))
			}
			rates = append(rates, append(sockets.line(r.title, r, rate, scaled), own))
		case r.calls():
			calls = append(calls, services.line(r.title, r, rate, scaled))
			callCPU = append(callCPU, services.line(r.title, r, cpuTime, plain))
			continue
		default:
			objects = append(objects, codecs.line(r.title, r, rate, scaled))
			continue
		}
		if r.Rate == 0 { // a paced sender's time goes on watching the clock
			cpu = append(cpu, sockets.line(r.title, r, cpuTime, plain))
		}
	}
	ratios := []string{"Skein ÷ libzmq", "Skein ÷ raw TCP"}
	callHead := services.head("Skein ÷ gRPC", "Skein ÷ drpc", "Skein ÷ NATS")
	return markdown("Messages a second; higher is better. Only Skein sends envelopes: in those rows the others send the bare payload.",
		sockets.head(append(ratios, "Skein ÷ bare one-to-one")...), rates) +
		markdown("Latency in microseconds; lower is better.", sockets.head(ratios...), times) +
		markdown("CPU nanoseconds a message, of both processes; lower is better.", sockets.head(ratios...), cpu) +
		markdown("Typed calls, or items of a stream, a second; higher is better.", callHead, calls) +
		markdown("CPU nanoseconds a call or item, of both processes; lower is better.", callHead, callCPU) +
		markdown("Structs of five fields, encoded and decoded, a second; higher is better.", codecs.head("Skein ÷ protobuf"), objects)
}

// librariesFor returns the libraries that can do a workload.
func (c *comparison) librariesFor(w driver.Workload) []library {
	return slices.DeleteFunc(slices.Clone(c.libraries), func(lib library) bool {
		_, ok := lib.adapt(w)
		return !ok
	})
}

func (c *comparison) socketLibraries() []library { return c.librariesFor(stream(64)) }

// columns are those of one table: each library's figure, then Skein's over each rival's.
type columns struct {
	*comparison
	shown  []library
	rivals []string
}

func (c columns) head(ratios ...string) []string {
	head := []string{"Workload"}
	for _, lib := range c.shown {
		head = append(head, lib.title)
	}
	return append(head, ratios...)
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
