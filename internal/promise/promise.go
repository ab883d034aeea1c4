// Package promise holds Skein's API and formats to the records in the folder api. Tests describe
// what they own, one fact to a line, and a line once recorded must stay true.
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

// Keep fails a test unless facts are the lines of api/NAME.txt. With
// SKEIN_RECORD=true it first adds the new ones. Nothing takes a line out.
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
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\r' || r == '\n' })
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

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}
