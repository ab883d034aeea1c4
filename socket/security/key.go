package security

import (
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"io"
	"log/slog"
)

const keySize = 32

// A PublicKey is the half of a CURVE key pair that may be shown to anyone.
type PublicKey [keySize]byte

// ParsePublicKey reads the 40 characters of a key in Z85.
func ParsePublicKey(text string) (PublicKey, error) { return decodeKey(text) }

// String returns the key in Z85.
func (k PublicKey) String() string { return encodeKey(k) }

// MarshalText returns the key in Z85.
func (k PublicKey) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText is [ParsePublicKey].
func (k *PublicKey) UnmarshalText(text []byte) (err error) {
	*k, err = ParsePublicKey(string(text))
	return err
}

// A SecretKey is the half of a CURVE key pair that proves who holds it. The
// zero value is no key.
type SecretKey struct {
	// The bytes are behind a function, so that even printing by reflection cannot reach them.
	bytes func() [keySize]byte
}

func newSecretKey(b [keySize]byte) SecretKey { return SecretKey{func() [keySize]byte { return b }} }

// GenerateKey returns a new random key.
func GenerateKey() SecretKey {
	var b [keySize]byte
	_, _ = rand.Read(b[:]) // never fails
	return newSecretKey(b)
}

// ParseSecretKey reads the 40 characters of a key in Z85. Its error does not quote them.
func ParseSecretKey(text string) (SecretKey, error) {
	b, err := decodeKey(text)
	if err != nil {
		return SecretKey{}, err
	}
	return newSecretKey(b), nil
}

// Bytes returns the secret itself. It returns zeros for the zero SecretKey.
func (k SecretKey) Bytes() [keySize]byte {
	if k.bytes == nil {
		return [keySize]byte{}
	}
	return k.bytes()
}

// Z85 returns the secret itself, as text for a key file.
func (k SecretKey) Z85() string { return encodeKey(k.Bytes()) }

// Public returns the other half of the pair.
func (k SecretKey) Public() PublicKey {
	b := k.Bytes()
	private, _ := ecdh.X25519().NewPrivateKey(b[:]) // any 32 bytes are a key
	return PublicKey(private.PublicKey().Bytes())
}

const redacted = "[secret key]"

// Format prints a placeholder, whatever the verb.
func (SecretKey) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// LogValue logs a placeholder.
func (SecretKey) LogValue() slog.Value { return slog.StringValue(redacted) }
