package security

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestZ85MatchesTheRFC(t *testing.T) {
	key := PublicKey(bytes.Repeat([]byte("\x86\x4f\xd2\x6f\xb5\x59\xf7\x5b"), 4))
	assert.Equal(t, strings.Repeat("HelloWorld", 4), key.String())
}

func TestABadKeyIsNamedButNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		strings.Repeat("a", 39):           "this is 39",
		strings.Repeat("a", 39) + "~":     "character 40",
		strings.Repeat("a", 35) + "#####": "characters 36 to 40",
	} {
		_, err := ParseSecretKey(text)
		assert.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "aaaa")
	}
}

func TestSecretsShowNowhere(t *testing.T) {
	key := newSecretKey([keySize]byte(bytes.Repeat([]byte{'S'}, keySize)))
	for _, v := range []any{
		key, &key, CurveServer{key}, CurveClient{Secret: key}, struct{ hidden SecretKey }{key},
		PlainClient{"ann", "SSSS"}, struct{ Security Mechanism }{PlainClient{"ann", "SSSS"}}, Client{Password: "SSSS"},
	} {
		var out bytes.Buffer
		fmt.Fprintf(&out, "%v %+v %#v %s %d %x", v, v, v, v, v, v)
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
		require.NoError(t, json.NewEncoder(&out).Encode(v))
		for _, form := range []string{"SSSS", "83 83", "83,83", "53535353", "0x53, 0x53", key.Z85()} {
			assert.NotContains(t, out.String(), form)
		}
	}
}

func TestEveryFormOfKeyFileGivesTheSameKeys(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	rapid.Check(t, func(t *rapid.T) {
		key := newSecretKey([keySize]byte(rapid.SliceOfN(rapid.Byte(), keySize, keySize).Draw(t, "key")))
		text := rapid.SampledFrom([]string{
			"public <pub>\nsecret <sec>\n",
			"\uFEFFPublic\t<pub>\r\n\r\n  SECRET  <sec>  # mine\r\n",
			"#   ZeroMQ CURVE **Secret** Certificate\n\nmetadata\n    public-key = \"no\"\n    name = ann\ncurve\n    public-key = \"<pub>\"\n    secret-key = \"<sec>\"\n",
			"curve\n    public-key='<pub>'\n    secret-key=<sec>",
		}).Draw(t, "form")
		write := func(text string) {
			text = strings.NewReplacer("<pub>", key.Public().String(), "<sec>", key.Z85()).Replace(text)
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		}
		for _, text := range []string{text, " <sec>\n"} {
			write(text)
			secret, err := ReadSecretKey(path)
			require.NoError(t, err)
			require.Equal(t, key.Bytes(), secret.Bytes())
		}
		for _, text := range []string{text, "# staff\n<pub> # ann\n\n"} {
			write(text)
			public, err := ReadPublicKeys(path)
			require.NoError(t, err)
			require.Equal(t, []PublicKey{key.Public()}, public)
		}
	})
}

func TestKeyFileMistakesAreNamed(t *testing.T) {
	a, b, path := GenerateKey(), GenerateKey(), filepath.Join(t.TempDir(), "key")
	for text, want := range map[string]string{
		"public " + a.Public().String():                         "holds 0 secret keys",
		a.Z85() + "\n" + b.Z85():                                "holds 2 secret keys",
		"public " + b.Public().String() + "\nsecret " + a.Z85(): "does not belong",
		"\n\nsecret " + a.Z85()[1:]:                             "line 3: a key is 40 characters",
	} {
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := ReadSecretKey(path)
		assert.ErrorContains(t, err, want)
	}
}

func TestADirectoryGivesThePublicKeysOfItsFiles(t *testing.T) {
	dir, a, b := t.TempDir(), GenerateKey().Public(), GenerateKey().Public()
	_, err := ReadPublicKeys(dir)
	assert.ErrorContains(t, err, "no public key")
	for name, text := range map[string]string{"a.key": a.String(), "a.key_secret": "unread", ".hidden.key": "unread", "c.key.revoked": "unread", "b.PUB": b.String()} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	keys, err := ReadPublicKeys(dir)
	require.NoError(t, err)
	assert.Equal(t, []PublicKey{a, b}, keys)
}

func TestAuthorizersAdmitOnlyWhomTheyShould(t *testing.T) {
	key, other := GenerateKey().Public(), GenerateKey().Public()
	passwords, office := AllowPasswords(map[string]string{"ann": "pw"}), AllowNetworks(netip.MustParsePrefix("10.0.0.0/8"))
	const refused = "refused"
	for name, c := range map[string]struct {
		authorize Authorizer
		client    Client
		user      string
	}{
		"listed key":        {AllowKeys(key), Client{Mechanism: "CURVE", Key: key}, key.String()},
		"other key":         {AllowKeys(key), Client{Mechanism: "CURVE", Key: other}, refused},
		"any key":           {AllowAnyKey(), Client{Mechanism: "CURVE", Key: other}, other.String()},
		"no key":            {AllowAnyKey(), Client{Mechanism: "NULL"}, refused},
		"password":          {passwords, Client{Mechanism: "PLAIN", User: "ann", Password: "pw"}, "ann"},
		"wrong password":    {passwords, Client{Mechanism: "PLAIN", User: "ann", Password: "pw2"}, refused},
		"unknown and empty": {passwords, Client{Mechanism: "PLAIN"}, refused},
		"mapped address":    {office, Client{Address: "[::ffff:10.1.2.3]:1"}, ""},
		"other network":     {office, Client{Address: "11.0.0.1:1"}, refused},
		"no IP address":     {office, Client{Address: "ipc:///a"}, refused},
		"both hold":         {AllOf(office, passwords), Client{Mechanism: "PLAIN", Address: "10.0.0.1:1", User: "ann", Password: "pw"}, "ann"},
		"one fails":         {AllOf(office, passwords), Client{Mechanism: "PLAIN", Address: "10.0.0.1:1", User: "ann"}, refused},
	} {
		user, err := c.authorize(t.Context(), c.client)
		if err != nil {
			user = refused
		}
		assert.Equal(t, c.user, user, name)
	}
}

func FuzzKeyFile(f *testing.F) {
	key := strings.Repeat("HelloWorld", 4)
	f.Add("public " + key + "\nmetadata\n a = b\ncurve\n secret-key = \"" + key + "\"\n" + key + " # c")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := parseKeyFile(strings.NewReader(text))
		if err != nil {
			return
		}
		for _, key := range append(append(file.public, file.secret...), file.bare...) {
			require.Contains(t, text, encodeKey(key.key))
		}
	})
}
