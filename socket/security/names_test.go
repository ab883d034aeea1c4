package security

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// keyDirectory writes files in which KEY stands for key.
func keyDirectory(t *testing.T, key PublicKey, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(text, "KEY", key.String())), 0o600))
	}
	return dir
}

func TestOnlyTheWordAfterAKeyNamesIt(t *testing.T) {
	key := GenerateKey().Public()
	for text, want := range map[string]string{
		"KEY ann":        "ann",
		"public KEY ann": "ann",
		"\ufeff\r\n  PUBLIC\tKEY \t ann@example.com  # laptop\r\n": "ann@example.com",
		`"KEY" 'zoë'`:            "zoë",
		"KEY\nKEY ann\nKEY":      "ann",
		"KEY ann\nKEY ann":       "ann",
		"KEY":                    "",
		`" KEY "`:                "",
		"KEY # ann":              "",
		"KEY #ann":               "",
		"# name ann\npublic KEY": "",
		"metadata\n    name = \"ann\"\ncurve\n    public-key = \"KEY\"\n": "",
	} {
		names, err := ReadNamedKeys(keyDirectory(t, key, map[string]string{"bob.pub": text}))
		require.NoError(t, err, text)
		assert.Equal(t, map[PublicKey]string{key: want}, names, text)
	}
}

func TestABadNameIsRefusedWithItsCause(t *testing.T) {
	secret := GenerateKey()
	for text, want := range map[string]string{
		"KEY " + secret.Z85():            "could pass for a key",
		"KEY " + strings.Repeat("a", 40): "could pass for a key",
		"KEY " + strings.Repeat("a", 65): "may have 64 bytes",
		"KEY *":                          "could pass for a pattern",
		"KEY ops.*":                      "could pass for a pattern",
		"KEY ann's laptop":               "one word",
		"KEY ann,bob":                    "one word",
		"KEY -ann":                       "starts with a letter",
		"KEY a\x1b[2J":                   "pattern",
		"KEY a\u202e":                    "one word",
		"KEY a\xff":                      "one word",
		"ann KEY":                        "and then its name",
		"public KEY\nname ann":           "and then its name",
		"secret " + secret.Z85() + " a":  "not the secret one",
	} {
		_, err := ReadNamedKeys(keyDirectory(t, secret.Public(), map[string]string{"a.pub": text}))
		require.ErrorContains(t, err, want, text)
		assert.ErrorContains(t, err, "a.pub: line ")
		assert.NotContains(t, err.Error(), secret.Z85())
	}
}

func TestKeysMayShareANameButAKeyHasOne(t *testing.T) {
	old, next := GenerateKey().Public(), GenerateKey().Public()
	dir := keyDirectory(t, old, map[string]string{"a.pub": "KEY ann\n" + next.String() + " ann"})
	names, err := ReadNamedKeys(dir)
	require.NoError(t, err)
	assert.Equal(t, map[PublicKey]string{old: "ann", next: "ann"}, names)

	_, err = ReadNamedKeys(dir, keyDirectory(t, old, map[string]string{"b.pub": "\nKEY bob"}))
	require.Error(t, err)
	assert.Regexp(t, `b.pub: line 2 names a key "bob", and line 1 of .*a.pub names it "ann"`, err.Error())
}

func TestANamedKeysUserIsItsName(t *testing.T) {
	named, bare, bad := GenerateKey().Public(), GenerateKey().Public(), GenerateKey().Public()
	authorize := AllowNamedKeys(map[PublicKey]string{named: "ann", bare: "", bad: bare.String()})
	for key, want := range map[PublicKey]string{named: "ann", bare: bare.String(), bad: "", GenerateKey().Public(): ""} {
		user, err := authorize(t.Context(), Client{Mechanism: "CURVE", Key: key})
		assert.Equal(t, want, user)
		assert.Equal(t, want == "", err != nil)
	}
}
