package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

const (
	pageName  = "benchmarks.md"
	chartName = "comparison.svg"
	beginMark = "<!-- begin figures -->"
	endMark   = "<!-- end figures -->"
)

// replaceMarked returns page with text in place of what was between the marks.
func replaceMarked(page, text string) (string, error) {
	before, rest, _ := strings.Cut(page, beginMark)
	_, after, ok := strings.Cut(rest, endMark)
	if !ok || strings.Count(page, beginMark) != 1 || strings.Count(page, endMark) != 1 {
		return "", fmt.Errorf("%s must have %s once, and then %s once", pageName, beginMark, endMark)
	}
	return before + beginMark + "\n\n" + text + "\n" + endMark + after, nil
}

// pageWith returns the manual's page with text as its figures.
func pageWith(docs, text string) (string, error) {
	page, err := os.ReadFile(filepath.Join(docs, pageName))
	if err != nil {
		return "", fmt.Errorf("%w: give the manual's directory as --docs", err)
	}
	return replaceMarked(string(page), text)
}

func (c *comparison) writeManual(docs, report string) error {
	chart, err := c.chart()
	if err != nil {
		return err
	}
	page, err := pageWith(docs, "![The rates of the table below, as bars]("+chartName+")\n\n"+report)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(docs, chartName), chart, 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(docs, pageName), []byte(page), 0o644)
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
	return fmt.Sprintf("- Command: `%s`\n- Hardware: %s, %d cores, %s/%s\n- Versions: %s\n"+
		"- Figures: median (lowest–highest) of %d rounds, of about %v a run\n",
		strings.Join(command, " "), processor(), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH,
		strings.Join(append(versions, runtime.Version()), ", "), c.rounds, c.duration)
}

func processor() string {
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if m := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); m != nil {
		return string(m[1])
	}
	return "unknown processor"
}
