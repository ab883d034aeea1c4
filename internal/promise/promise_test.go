package promise

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestARecordOnlyGrows(t *testing.T) {
	path := filepath.Join(t.TempDir(), "record.txt")
	require.NoError(t, os.WriteFile(path, []byte("a\r\nc\r\n"), 0o600))

	assert.NoError(t, keep(path, []string{"c", "a"}, false))
	assert.ErrorIs(t, keep(path, []string{"a", "b", "c"}, false), errUnrecorded)
	assert.ErrorIs(t, keep(path, []string{"a", "b"}, true), errBroken)

	require.NoError(t, keep(path, []string{"b", "c", "a"}, true))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "a\nb\nc\n", string(text))
}
