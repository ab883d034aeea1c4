// Package promise checks that Skein stays compatible with its releases.
//
// The folder api holds records of Skein's API and formats, with one fact to a line. A test in
// each package that owns a part of them lists the current facts, and gives them to [Keep],
// which fails if a recorded fact is no longer true.
//
// This package's own tests do the same for the Go API. They also take each release that
// api/releases.txt names from git, check that no line of its records has been deleted, and
// run its command with the current one.
//
// Of Skein's packages it imports only testenv.
package promise

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// Keep fails a test unless facts are exactly the lines of api/NAME.txt, in any order. With
// SKEIN_RECORD=true it first adds the new facts to the file. It never removes a line.
func Keep(tb testing.TB, name string, facts []string) {
	tb.Helper()
	path := filepath.Join(testenv.Root(), "api", name+".txt")
	require.NoError(tb, keep(path, facts, os.Getenv("SKEIN_RECORD") == "true"))
}

func keep(path string, facts []string, record bool) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	recorded := lines(text)
	if broken := without(recorded, facts); len(broken) > 0 {
		return fmt.Errorf("%w; these lines of %s no longer hold:\n%s", errBroken, path, strings.Join(broken, "\n"))
	}
	added := without(facts, recorded)
	switch {
	case len(added) == 0:
		return nil
	case !record:
		return fmt.Errorf("%w; to promise these for good, run the test with SKEIN_RECORD=true:\n%s", errUnrecorded, strings.Join(added, "\n"))
	}
	all := slices.Compact(slices.Sorted(slices.Values(facts)))
	return os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o644)
}

var (
	errBroken     = errors.New("an incompatible change")
	errUnrecorded = errors.New("the API has grown")
)

// lines returns the lines of a file that are not empty.
func lines(text []byte) []string {
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' })
}

// without returns the lines that are not among others.
func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
