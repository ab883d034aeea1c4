package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.OverlapWaits()
	goleak.VerifyTestMain(m)
}

// example returns the complete file in the manual.
func example(t testing.TB) string {
	manual, err := os.ReadFile("../docs/configuration.md")
	require.NoError(t, err)
	_, text, found := strings.Cut(strings.ReplaceAll(string(manual), "\r\n", "\n"), "```toml\n")
	require.True(t, found)
	text, _, _ = strings.Cut(text, "```")
	return text
}

// load loads text from a directory that has the key files of the example.
func load(t *testing.T, text string) *File {
	t.Helper()
	return loadFor(t, text, Options{})
}

func loadFor(t *testing.T, text string, o Options) *File {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string]string{
		"node.toml": text, "users.txt": "orders:sesame\nops:sesame", "password.txt": "sesame\n",
		"gossip.keys": "MDEyMzQ1Njc4OWFiY2RlZg==\n",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	f, err := LoadFor(filepath.Join(dir, "node.toml"), o)
	require.NoError(t, err)
	return f
}

func open(t *testing.T, f *File, o Options) *Service {
	t.Helper()
	s, err := f.Open(o)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func read(text string) (*File, error) { return readFor(text, Options{}) }

func readFor(text string, o Options) (*File, error) { return parse("f", "/etc", []byte(text), o) }
