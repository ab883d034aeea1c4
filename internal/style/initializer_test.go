package style

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// A reader takes the initializer of an if or a switch for a part of its condition. In
// "if q.deadline = 0; q.linked {", that reader misses the assignment.
func TestNoInitializerHidesAnEffect(t *testing.T) {
	checked := 0
	require.NoError(t, filepath.WalkDir(testenv.Root(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "testdata"):
			return fs.SkipDir
		case entry.IsDir() || !strings.HasSuffix(path, ".go"):
			return nil
		}
		checked++
		for _, position := range hiddenEffects(t, path, nil) {
			t.Errorf("%s: make this initializer a statement of its own: it may only declare variables, or assign one that the condition tests", position)
		}
		return nil
	}))
	assert.Positive(t, checked)
}

func TestOnlyAnInitializerThatFeedsItsConditionIsAllowed(t *testing.T) {
	for statement, allowed := range map[string]bool{
		"if x := f(); y {}":                 true,
		"if err = f(); err != nil {}":       true,
		"if s.n, ok = m[k]; !ok {}":         true,
		"switch _, err = f(); { case a: }":  true,
		"switch x := f(); y := x.(type) {}": true,

		"if f(); y {}":                      false,
		"if n++; n > 1 {}":                  false,
		"if c <- 1; y {}":                   false,
		"if q.deadline = 0; q.linked {}":    false,
		"if err = f(); y {}":                false,
		"if a, err = 1, f(); err != nil {}": false,
		"if x {} else if f(); y {}":         false,
		"switch f(); x {}":                  false,
		"switch f(); x.(type) {}":           false,
		"switch a = f(); { case b: }":       false,
	} {
		found := hiddenEffects(t, "sample.go", "package p; func _() { "+statement+" }")
		assert.Equal(t, allowed, len(found) == 0, statement)
	}
}

// hiddenEffects returns the position of each initializer in a file that breaks the rule. If
// source is nil, it reads the file.
func hiddenEffects(t *testing.T, path string, source any) (found []token.Position) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.ParseComments|parser.SkipObjectResolution)
	require.NoError(t, err)
	if ast.IsGenerated(file) {
		return nil
	}
	for node := range ast.Preorder(file) {
		var initializer ast.Stmt
		var condition ast.Node
		switch s := node.(type) {
		case *ast.IfStmt:
			initializer, condition = s.Init, s.Cond
		case *ast.SwitchStmt:
			initializer, condition = s.Init, s.Tag
		case *ast.TypeSwitchStmt:
			initializer, condition = s.Init, s.Assign
		}
		if initializer != nil && !isPlain(initializer, condition) {
			found = append(found, files.Position(initializer.Pos()))
		}
	}
	return found
}

// isPlain reports whether an initializer declares variables, or assigns the results of one
// expression that end in err or ok and that the condition tests. The condition is nil for a
// switch with no tag, whose cases are the conditions.
func isPlain(initializer ast.Stmt, condition ast.Node) bool {
	assignment, ok := initializer.(*ast.AssignStmt)
	if !ok {
		return false
	}
	if assignment.Tok == token.DEFINE {
		return true
	}
	last, ok := assignment.Lhs[len(assignment.Lhs)-1].(*ast.Ident)
	if !ok || last.Name != "err" && last.Name != "ok" || len(assignment.Rhs) != 1 {
		return false
	}
	return condition == nil || slices.ContainsFunc(assignment.Lhs, func(target ast.Expr) bool {
		variable, ok := target.(*ast.Ident)
		return ok && mentions(condition, variable.Name)
	})
}

func mentions(condition ast.Node, name string) bool {
	for node := range ast.Preorder(condition) {
		if identifier, ok := node.(*ast.Ident); ok && identifier.Name == name {
			return true
		}
	}
	return false
}
