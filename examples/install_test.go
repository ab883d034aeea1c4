package examples

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

const module = "github.com/skeinmq/skein"

func TestANewModuleGetsSkeinFromGitAndRunsTheReadmeAndTheCommand(t *testing.T) {
	testenv.OnlyInCI(t, "installs Skein and all its dependencies afresh")
	testenv.Program(t, "git")
	// A git hook that runs the tests sets these to the user's own repository.
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"} {
		t.Setenv(name, "")
		require.NoError(t, os.Unsetenv(name))
	}
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")

	// The user's module cache stands in for a proxy, once it has what building
	// the command would fetch. The copy of Skein never goes into it.
	place{}.run(t, "go", "list", "-deps", module+"/cmd/skein")
	cache, _ := place{}.run(t, "go", "env", "GOMODCACHE")
	goroot, _ := place{}.run(t, "go", "env", "GOROOT")
	goTool, bin := filepath.Join(strings.TrimSpace(goroot), "bin", "go"), t.TempDir()
	user := place{dir: t.TempDir(), env: []string{
		"GIT_CONFIG_COUNT=1",
		"GIT_CONFIG_KEY_0=url." + fileURL(publish(t)) + ".insteadOf",
		"GIT_CONFIG_VALUE_0=https://" + module,
		"GIT_ALLOW_PROTOCOL=file",
		"GOPRIVATE=" + module, "GONOPROXY=" + module, "GOSUMDB=off",
		"GOPROXY=" + fileURL(filepath.Join(strings.TrimSpace(cache), "cache", "download")),
		"GOMODCACHE=" + t.TempDir(), "GOFLAGS=-modcacherw " + os.Getenv("GOFLAGS"),
		"GOBIN=" + bin, "GOWORK=off", "GOTOOLCHAIN=local",
	}}

	readme, err := os.ReadFile(filepath.Join(testenv.Root(), "README.md"))
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindSubmatch(readme)
	require.NotNil(t, block, "the README has no Go block")
	require.NoError(t, os.WriteFile(filepath.Join(user.dir, "main.go"), block[1], 0o644))

	user.run(t, goTool, "mod", "init", "example.com/hello")
	user.run(t, goTool, "get", module+"/pattern/rpc")
	stdout, _ := user.run(t, goTool, "run", ".")
	assert.Equal(t, "hello, world\n", stdout)

	user.run(t, goTool, "install", module+"/cmd/skein@latest")
	stdout, _ = user.run(t, filepath.Join(bin, "skein"), "--help")
	assert.Contains(t, stdout, "Usage: skein")
}

// publish makes a repository of the working tree's files, and returns its folder.
func publish(t *testing.T) string {
	repo, tree := place{dir: t.TempDir()}, os.DirFS(testenv.Root())
	require.NoError(t, fs.WalkDir(tree, ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && entry.Name() == ".git":
			return fs.SkipDir
		case entry.IsDir():
			return os.MkdirAll(filepath.Join(repo.dir, path), 0o755)
		case !entry.Type().IsRegular() || entry.Name() == ".git": // a linked work tree's is a file
			return nil
		}
		data, err := fs.ReadFile(tree, path)
		if err != nil {
			return err
		}
		return os.WriteFile(filepath.Join(repo.dir, path), data, 0o644)
	}))
	repo.run(t, "git", "init")
	repo.run(t, "git", "add", ".")
	repo.run(t, "git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "commit", "-m", "Publish")
	return repo.dir
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}
