package credentials

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestGossipKeysAreBase64LinesAndNeverQuoted(t *testing.T) {
	read := func(text string) ([][]byte, error) {
		path := filepath.Join(t.TempDir(), "keys")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return ReadGossipKeys(path)
	}
	keys, err := read("\ufeff# new\r\n MDEyMzQ1Njc4OWFiY2RlZg== \r\n\r\n")
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("0123456789abcdef")}, keys)
	_, err = read("\nc2VzYW1l")
	require.ErrorContains(t, err, "line 2")
	assert.NotContains(t, err.Error(), "c2VzYW1l")
	_, err = read("# none")
	assert.ErrorContains(t, err, "no key")
}

func TestUsersThatDifferOnlyInHowAnAccentIsEncodedAreARepeat(t *testing.T) {
	_, err := parsePasswords("jos\u00e9:one\njose\u0301:two")
	assert.ErrorContains(t, err, "line 2 repeats")
}

func FuzzPasswords(f *testing.F) {
	f.Add("# staff\r\nann:se:same\n")
	f.Fuzz(func(t *testing.T, text string) {
		passwords, _ := parsePasswords(text)
		for user, password := range passwords {
			assert.NotEmpty(t, user)
			assert.NotEmpty(t, password)
		}
	})
}
