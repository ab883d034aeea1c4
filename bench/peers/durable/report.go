package main

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/skeinmq/skein/bench/peers/internal/figures"
)

var comparisons = []struct {
	against cell
	title   string
}{
	{cell{natsSync, 1}, "`SyncAlways`"},
	{cell{natsSync, 256}, "`SyncAlways`"},
	{cell{natsUnsynced, 256}, "default, not synced"},
}

func (o options) report(found *results) string {
	versions, table := fmt.Sprintf("nats-server %s, nats.go %s", server.VERSION, nats.Version), found.singleTable
	if o.Replicated {
		versions, table = versions+", "+found.rabbitVersions(), found.replicatedTables
	}
	return fmt.Sprintf("- Hardware: %s\n- Versions: %s, %s\n"+
		"- Figures: messages a second, as the median (lowest–highest) of %d rounds, of %v a run\n\n%s",
		figures.Hardware(), versions, runtime.Version(), o.Rounds, o.Duration, table())
}

func (r *results) rabbitVersions() string {
	if r.rabbitVersion == "" {
		return "no RabbitMQ (rabbitmq-server was not found)"
	}
	return r.rabbitVersion + ", amqp091-go " + figures.ModuleVersion("github.com/rabbitmq/amqp091-go")
}

func (r *results) singleTable() string {
	var b strings.Builder
	b.WriteString("| In flight | JetStream's setting | Skein, synced | JetStream | Skein ÷ JetStream |\n|---|---|---|---|---|\n")
	for _, c := range comparisons {
		ours, theirs := r.rates[cell{skein, c.against.inFlight}], r.rates[c.against]
		fmt.Fprintf(&b, "| %d | %s | %s | %s | %s |\n",
			c.against.inFlight, c.title, figures.Spread(ours, 0), figures.Spread(theirs, 0), figures.Spread(figures.Ratios(ours, theirs), 2))
	}
	return b.String()
}

func (r *results) replicatedTables() string {
	var b strings.Builder
	b.WriteString("| Queue | 1 in flight | 256 in flight |\n|---|---|---|\n")
	for _, row := range []struct{ title, server string }{
		{"Skein, three replicas", skeinSet},
		{"JetStream, three replicas, `SyncAlways`", natsCluster},
		{"RabbitMQ, quorum queue on three nodes", rabbitCluster},
		{"Skein, unreplicated", skein},
	} {
		fmt.Fprintf(&b, "| %s | %s | %s |\n", row.title, figures.Spread(r.rates[cell{row.server, 1}], 0), figures.Spread(r.rates[cell{row.server, 256}], 0))
	}
	b.WriteString("\n| Skein's three replicas ÷ | 1 in flight | 256 in flight |\n|---|---|---|\n")
	for _, row := range []struct {
		title   string
		against []string
	}{
		{"JetStream", []string{natsCluster}},
		{"RabbitMQ", []string{rabbitCluster}},
		{"The faster of those two", []string{natsCluster, rabbitCluster}},
		{"Skein, unreplicated", []string{skein}},
	} {
		at := func(inFlight int) string {
			return figures.Spread(figures.Ratios(r.rates[cell{skeinSet, inFlight}], r.fastest(row.against, inFlight)), 2)
		}
		fmt.Fprintf(&b, "| %s | %s | %s |\n", row.title, at(1), at(256))
	}
	return b.String()
}

// fastest returns the highest rate of the servers in each round, or nil if one was left out.
func (r *results) fastest(servers []string, inFlight int) []float64 {
	best := slices.Clone(r.rates[cell{servers[0], inFlight}])
	for _, name := range servers[1:] {
		rates := r.rates[cell{name, inFlight}]
		if len(rates) != len(best) {
			return nil
		}
		for round, rate := range rates {
			best[round] = max(best[round], rate)
		}
	}
	return best
}

func (o options) place() figures.Place {
	if o.Replicated {
		return figures.Place{Docs: o.Docs, Name: "replicated"}
	}
	return figures.Place{Docs: o.Docs, Name: "durable"}
}
