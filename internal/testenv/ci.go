package testenv

import (
	"flag"
	"os"
	"strconv"
	"testing"
)

// InCI reports whether the environment variable CI is "true", as .ci/run sets it.
// The tests then run in full, and a test that lacks a program or a file fails.
func InCI() bool { return os.Getenv("CI") == "true" }

// OnlyInCI skips a test that is too slow for an everyday "go test ./...". The reason
// completes the sentence "It runs only in CI, because it ...".
func OnlyInCI(tb testing.TB, reason string) {
	tb.Helper()
	if !InCI() {
		tb.Skipf("runs only in CI, because it %s; set CI=true to run it here", reason)
	}
}

// Missing ends a test that lacks something from outside the module. It skips the test
// with the reason, except in CI, where it fails the test.
func Missing(tb testing.TB, format string, args ...any) {
	tb.Helper()
	if InCI() {
		tb.Fatalf(format, args...)
	}
	tb.Skipf(format, args...)
}

// Rounds returns how many seeds, crashes or other rounds a test runs: full in CI, and
// quick elsewhere.
//
// Go's test cache does not see a variable that is read before the tests start, as the
// default of a flag is. So after a quick run, use "CI=true go test -count=1".
func Rounds(quick, full int) int {
	if InCI() {
		return full
	}
	return quick
}

// QuickProperties makes each rapid.Check of a package try that many cases outside CI,
// in place of rapid's 100. Call it in TestMain. The flag -rapid.checks overrides it.
func QuickProperties(cases int) { setOutsideCI("rapid.checks", cases) }

// OverlapWaits lets eight parallel tests of a package run at once outside CI, in place of
// one for each core. It suits a package whose parallel tests spend their time waiting for
// timeouts and elections. Call it in TestMain. The flag -parallel overrides it.
func OverlapWaits() { setOutsideCI("test.parallel", 8) }

// setOutsideCI sets a flag before the command line is parsed.
func setOutsideCI(name string, value int) {
	if flag.Lookup(name) == nil { // checked in CI too, so that CI catches the mistake
		panic("testenv: this package's tests have no flag -" + name)
	}
	if !InCI() {
		_ = flag.Set(name, strconv.Itoa(value)) // both flags take any positive number
	}
}
