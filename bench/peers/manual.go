package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
	"github.com/skeinmq/skein/bench/peers/internal/figures"
)

const chartName = "comparison.svg"

// places returns where the manual has the rates of the main rows, and where it has all
// the other figures.
func places(docs string) (overview, details figures.Place) {
	return figures.Place{Docs: docs, Name: "overview"}, figures.Place{Docs: docs, Name: "socket"}
}

// checkManual returns an error if writeManual would not find its places.
func checkManual(docs string) error {
	overview, details := places(docs)
	return cmp.Or(overview.Check(), details.Check())
}

// writeManual replaces the manual's chart and figures. Each figure goes in one place.
func (c *comparison) writeManual(docs, conditions string) error {
	chart, err := c.chart()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(docs, chartName), chart, 0o644); err != nil {
		return err
	}
	overview, details := places(docs)
	if err := overview.Write("![The rates of the first table, as bars](" + chartName + ")\n" + c.overview()); err != nil {
		return err
	}
	return details.Write(conditions + c.tables(func(r row) bool { return !r.inOverview() }))
}

// conditions says how the figures were made.
func (c *comparison) conditions(args []string) string {
	var versions []string
	for _, lib := range c.libraries {
		if lib.name != driver.Raw {
			versions = append(versions, lib.title+" "+c.launchers[lib.name].version)
		}
	}
	command := []string{"go -C bench/peers run ."}
	for _, arg := range args {
		if strings.ContainsAny(arg, " *?[") {
			arg = "'" + arg + "'"
		}
		command = append(command, arg)
	}
	return fmt.Sprintf("- Command: `%s`\n- Hardware: %s\n- Versions: %s\n"+
		"- Figures: median (lowest–highest) of %d rounds, of about %v a run\n",
		strings.Join(command, " "), figures.Hardware(),
		strings.Join(append(versions, runtime.Version()), ", "), c.rounds, c.duration)
}
