package promise

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

const module = "github.com/skeinmq/skein/"

// notPromised has the exported methods that are only for Skein's own packages. No other program
// can make their arguments, so none can depend on them.
var notPromised = []string{
	"jms: method (*Node) NewLinker(internal/linking.Config) internal/linking.Linker",
	"jms: method (*Node) NewListenerSession(jms/internal/session.Config) jms/internal/session.Session",
}

func TestTheGoAPIKeepsItsPromises(t *testing.T) {
	var facts []string
	for _, pkg := range publicPackages(t) {
		facts = append(facts, describe(pkg)...)
	}
	assert.Subset(t, facts, notPromised)
	facts = without(facts, notPromised)
	for _, fact := range facts {
		assert.NotContains(t, fact, "internal/", "users cannot name this type")
	}
	Keep(t, "go", facts)
}

func publicPackages(t *testing.T) (all []*types.Package) {
	list := testenv.Go(t, testenv.Root(), "list", "-export", "-f", "{{.Name}} {{.ImportPath}} {{.Export}}", "./...")
	exports := map[string]string{}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for line := range strings.Lines(list) {
		fields := strings.SplitN(strings.TrimSpace(line), " ", 3)
		if name, path := fields[0], fields[1]; name != "main" && !strings.Contains(path, "/internal/") {
			exports[path] = fields[2]
			pkg, err := compiled.Import(path)
			require.NoError(t, err)
			all = append(all, pkg)
		}
	}
	return all
}

func TestOnlyAnIncompatibleChangeLosesAFact(t *testing.T) {
	for _, change := range []struct {
		before, after string
		breaks        bool
	}{
		{"func F(a int) {}", "func F(b int) {}; func G() {}", false},
		{"func F(func(a int)) {}", "func F(func(b int)) {}", false},
		{"type T struct{ A int; b int }", "type T struct{ A, C int }", false},
		{"type T int; func (*T) M() {}", "type T int; func (T) M() {}", false},
		{"type I interface{ m() }", "type I interface{ m(); N() }", false},
		{"type T struct{}; func (T) M() {}", "type T struct{ e }; type e int; func (e) M() {}", false},

		{"func F() {}", "func f() {}", true},
		{"func F(int) {}", "func F(int, ...int) {}", true},
		{"func F[T any]() {}", "func F[T comparable]() {}", true},
		{"const C = 1", "const C = 2", true},
		{"var V int", "var V int64", true},
		{"type T int", "type T string", true},
		{"type T struct{ A int }", "type T struct{ A uint }", true},
		{"type T struct{ A int `json:\"a\"` }", "type T struct{ A int `json:\"b\"` }", true},
		{"type T struct{ A int }", "type T struct{ A int; b []int }", true},
		{"type T struct{ e }; type e struct{ A int }", "type T struct{ e }; type e struct{}", true},
		{"type T int; func (T) M() {}", "type T int; func (*T) M() {}", true},
		{"type I interface{ M() }", "type I interface{ M(); N() }", true},
		{"type I interface{ m() }; type T int; func (T) m() {}", "type I interface{ m() }; type T int", true},
	} {
		lost := without(describe(check(t, change.before)), describe(check(t, change.after)))
		assert.Equal(t, change.breaks, len(lost) > 0, "%s, then %s: lost %q", change.before, change.after, lost)
	}
}

func check(t *testing.T, source string) *types.Package {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "", "package p; "+source, 0)
	require.NoError(t, err)
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	require.NoError(t, err)
	return pkg
}
