package manual

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestTheArchitectureListsEveryPackage(t *testing.T) {
	_, list, _ := strings.Cut(read(t, filepath.Join(testenv.Root(), "docs", "architecture.md")), "\n## Every package\n")
	unlisted := map[string]bool{}
	require.NoError(t, fs.WalkDir(os.DirFS(testenv.Root()), ".", func(name string, entry fs.DirEntry, err error) error {
		switch dir := path.Dir(name); {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == "testdata" || name == ".git" || dir == "examples" || dir == "bench/peers"):
			return fs.SkipDir
		case path.Ext(name) == ".go" && !strings.Contains(list, "`"+dir+"`"):
			unlisted[dir] = true
		}
		return nil
	}))
	assert.Empty(t, unlisted)
}

func TestThePathsThatTheArchitectureNamesExist(t *testing.T) {
	page := read(t, filepath.Join(testenv.Root(), "docs", "architecture.md"))
	paths := regexp.MustCompile("`(\\w+/[\\w/.]+)`").FindAllStringSubmatch(page, -1)
	require.NotEmpty(t, paths)
	for _, name := range paths {
		assert.NotEmpty(t, glob(t, filepath.Join(testenv.Root(), name[1])), name[1])
	}
}
