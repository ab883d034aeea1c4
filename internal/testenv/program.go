package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// systemPython is the interpreter that Debian's python3-* packages install modules for.
const systemPython = "/usr/bin/python3"

// Program returns the path of a program, given its path or its name. If the program is
// not installed, the test ends as [Missing] says.
func Program(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(tb, "needs a program (.ci/run names the packages): %v", err)
	}
	return path
}

// Python returns the path of the system's Python, after checking that it can import
// each of the modules.
func Python(tb testing.TB, modules ...string) string {
	tb.Helper()
	list := strings.Join(modules, ", ")
	if err := exec.CommandContext(tb.Context(), systemPython, "-c", "import "+list).Run(); err != nil {
		Missing(tb, "needs %s with the modules %s (.ci/run names the packages): %v", systemPython, list, err)
	}
	return systemPython
}

// Java returns the path of a JDK's java, which can run a source file, and the path of the
// jar that a Debian package has installed under the given name. A test that calls Java
// runs only in CI.
func Java(tb testing.TB, name string) (java, jar string) {
	tb.Helper()
	OnlyInCI(tb, "starts a Java virtual machine")
	jar = "/usr/share/java/" + name + ".jar"
	if _, err := os.Stat(jar); err != nil {
		Missing(tb, "needs a Java library (.ci/run names the packages): %v", err)
	}
	javac := Program(tb, "javac")
	return filepath.Join(filepath.Dir(javac), "java"), jar
}

// Node returns the path of Node.js, after checking that it can load each of the modules.
// Node.js looks for them in NODE_PATH.
func Node(tb testing.TB, modules ...string) string {
	tb.Helper()
	node := Program(tb, "node")
	for _, module := range modules {
		if err := exec.CommandContext(tb.Context(), node, "-e", "require(process.argv[1])", module).Run(); err != nil {
			Missing(tb, "needs the npm package %s on NODE_PATH (.ci/run installs it): %v", module, err)
		}
	}
	return node
}
