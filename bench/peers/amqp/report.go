package main

import (
	"fmt"
	"runtime"
	"strings"

	"github.com/skeinmq/skein/bench/peers/internal/figures"
)

func (o options) report(found *results) string {
	var rates, times strings.Builder
	for _, w := range workloads {
		rows := []cell{{workload: w}}
		if w.apart {
			rows = append(rows, cell{workload: w, consuming: true})
		}
		for _, row := range rows {
			ours, theirs := found.columns(row, skein), found.columns(row, rabbit)
			fmt.Fprintf(&rates, "| %s | %s | %s | %s |\n", row.title(),
				figures.Spread(ours.rates, 0), figures.Spread(theirs.rates, 0), figures.Spread(figures.Ratios(ours.rates, theirs.rates), 2))
			fmt.Fprintf(&times, "| %s | %s | %s | %s | %s |\n", row.title(),
				figures.Spread(ours.serverCPU, 1), figures.Spread(theirs.serverCPU, 1), figures.Spread(ours.clientCPU, 1), figures.Spread(theirs.clientCPU, 1))
		}
	}
	const mebibyte = 1 << 20
	return fmt.Sprintf(`- Hardware: %s
- Versions: %s, amqp091-go %s, %s
- Figures: the median (lowest–highest) of %d rounds, of %v a run

| Messages a second | Skein | RabbitMQ | Skein ÷ RabbitMQ |
|---|---|---|---|
%s
| µs of CPU time a message | Skein | RabbitMQ | The client of Skein | The client of RabbitMQ |
|---|---|---|---|---|
%s
The node's resident memory is %.0f MiB when new, and %.0f MiB with %d idle connections.
`, figures.Hardware(),
		found.rabbitVersion, figures.ModuleVersion("github.com/rabbitmq/amqp091-go"), runtime.Version(),
		o.Rounds, o.Duration, &rates, &times, float64(found.fresh)/mebibyte, float64(found.idle)/mebibyte, o.Idle)
}

// columns has a cell's samples, figure by figure.
type columns struct{ rates, serverCPU, clientCPU []float64 }

func (r *results) columns(row cell, server string) (c columns) {
	row.server = server
	for _, s := range r.samples[row] {
		c = columns{append(c.rates, s.rate), append(c.serverCPU, s.serverCPU), append(c.clientCPU, s.clientCPU)}
	}
	return c
}

func (c cell) title() string {
	kind := "Transient"
	if c.persistent {
		kind = "Persistent"
	}
	switch {
	case c.consuming:
		return kind + ", consuming alone"
	case c.apart:
		return kind + ", publishing alone"
	case c.pairs == 1:
		return kind + ", 1 pair"
	}
	return fmt.Sprintf("%s, %d pairs", kind, c.pairs)
}
