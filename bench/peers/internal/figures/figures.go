// Package figures summarises the rounds of a comparison, and puts its tables in the manual.
//
// It imports no other package of Skein.
package figures

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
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

// Hardware describes this machine.
func Hardware() string {
	processor := "unknown processor"
	info, _ := os.ReadFile("/proc/cpuinfo") // only Linux has it
	if m := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); m != nil {
		processor = string(m[1])
	}
	return fmt.Sprintf("%s, %d cores, %s/%s", processor, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
}
