package jms

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layerOf returns the layer of a file, as layers.go describes them. The shared files are layer 0.
func layerOf(file string) int {
	prefixes := []string{"client", "adminserver", "demux", "node"}
	return 1 + slices.IndexFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(file, prefix) })
}

func TestNoLayerUsesALayerAboveIt(t *testing.T) {
	names, err := filepath.Glob("*.go")
	require.NoError(t, err)
	positions := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		if !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			files = append(files, file)
		}
	}
	// With no importer the checker is quick. It cannot resolve the names of other packages and
	// reports errors for those, but it goes on to resolve this package's own.
	info := types.Info{Uses: map[*ast.Ident]types.Object{}}
	checker := types.Config{Error: func(error) {}}
	pkg, _ := checker.Check("jms", positions, files, &info)

	downward := 0
	for use, object := range info.Uses {
		if object.Pkg() != pkg {
			continue
		}
		usedAt, declaredIn := positions.Position(use.Pos()), positions.Position(object.Pos()).Filename
		assert.LessOrEqual(t, layerOf(declaredIn), layerOf(usedAt.Filename), "%s uses %s, which is declared in %s", usedAt, use.Name, declaredIn)
		if layerOf(declaredIn) < layerOf(usedAt.Filename) {
			downward++
		}
	}
	assert.Positive(t, downward, "the checker has resolved no name across layers")
}
