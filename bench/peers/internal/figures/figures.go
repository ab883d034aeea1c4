// Package figures sums up the rounds of a comparison of queues, and puts its tables in the manual.
//
// It imports no other package of Skein.
package figures

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// Ratios divides our rate by theirs, for each round that they have.
func Ratios(ours, theirs []float64) []float64 {
	each := make([]float64, len(theirs))
	for round := range each {
		each[round] = ours[round] / theirs[round]
	}
	return each
}

// Spread writes the median and range of values, or a dash if there are none.
func Spread(values []float64, decimals int) string {
	if len(values) == 0 {
		return "–"
	}
	v, n := slices.Sorted(slices.Values(values)), len(values)
	return fmt.Sprintf("%.*f (%.*f–%.*f)", decimals, (v[(n-1)/2]+v[n/2])/2, decimals, v[0], decimals, v[n-1])
}

// ModuleVersion returns the version of a module that this program was built with, or "" in a test.
func ModuleVersion(path string) string {
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if module.Path == path {
				return strings.TrimPrefix(module.Version, "v")
			}
		}
	}
	return ""
}

// A Place is where the manual in the directory Docs has the figures of one comparison.
type Place struct{ Docs, Name string }

// Page returns the path of the page.
func (p Place) Page() string { return filepath.Join(p.Docs, "benchmarks.md") }

// Marks returns the lines between which the figures go.
func (p Place) Marks() (begin, end string) {
	return "<!-- begin " + p.Name + " figures -->", "<!-- end " + p.Name + " figures -->"
}

// Check returns what would keep Write from finding the place.
func (p Place) Check() error {
	_, err := p.pageWith("")
	return err
}

// Write replaces the figures, and leaves the rest of the page as it is.
func (p Place) Write(text string) error {
	page, err := p.pageWith(text)
	if err != nil {
		return err
	}
	return os.WriteFile(p.Page(), []byte(page), 0o644)
}

func (p Place) pageWith(text string) (string, error) {
	path := p.Page()
	beginMark, endMark := p.Marks()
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
