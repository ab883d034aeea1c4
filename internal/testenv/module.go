package testenv

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Root returns the directory that holds the module's go.mod.
func Root() string { return root }

// root is found before any test can change the working directory.
var root = func() string {
	dir, _ := os.Getwd()
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "internal", "testenv")); err == nil {
			break
		}
	}
	return dir
}()

// Cases returns the contents of a file of another project's test data. Such files are
// not in the repository, but beside the checkout in ../shared/cases.
func Cases(tb testing.TB, name string) []byte {
	tb.Helper()
	data, err := os.ReadFile(filepath.Join(Root(), "..", "shared", "cases", name))
	if err != nil {
		Missing(tb, "needs outside test data: %v", err)
	}
	return data
}

// Go runs the go command in dir, and returns its standard output. The command must succeed.
//
// Go's test cache cannot see the files that another process reads. So Go also lists every
// directory of the module, which makes the test run again after any file has changed.
func Go(tb testing.TB, dir string, args ...string) string {
	tb.Helper()
	require.NoError(tb, filepath.WalkDir(Root(), func(_ string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		return err
	}))

	var stderr strings.Builder
	cmd := exec.CommandContext(tb.Context(), "go", args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	if raceDetector {
		// CI turns cgo on only for the race detector, which this command does not use. With
		// cgo on, the command would compile again all that CI has compiled without it.
		cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	}
	out, err := cmd.Output()
	require.NoError(tb, err, "%s\n%s", cmd, &stderr)
	return string(out)
}

// Build compiles the programs that match a pattern, such as "./examples/...", in the module
// whose root is given. It returns a directory that holds them until the test ends.
func Build(tb testing.TB, module, pattern string) (bin string) {
	tb.Helper()
	bin = tb.TempDir()
	// Leaving out the debugger's tables makes each link faster. Stack traces do not need them.
	Go(tb, module, "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, pattern)
	return bin
}

// BuildSkein compiles the skein command of the module whose root is given, which is
// usually [Root], and returns the program's path. The program is alone in its directory.
func BuildSkein(tb testing.TB, module string) string {
	tb.Helper()
	program := filepath.Join(Build(tb, module, "./cmd/skein"), "skein")
	if runtime.GOOS == "windows" {
		program += ".exe"
	}
	return program
}
