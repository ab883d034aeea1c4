package security

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"unicode"
)

const maxKeyName = 64

// CheckKeyName says why name cannot be a key's, if it cannot. A name has up to 64
// bytes of letters, digits and ".-_@", starts with a letter or a digit, and has
// another length than a key, so that no rule can take it for a key or a pattern.
// The error does not repeat name, which may be a misplaced secret.
func CheckKeyName(name string) error {
	plain := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	allowed := func(r rune) bool { return plain(r) || unicode.IsMark(r) || strings.ContainsRune(".-_@", r) }
	switch {
	case name == "":
		return errors.New("a key's name cannot be empty")
	case len(name) == keyTextSize:
		return fmt.Errorf("a name of %d characters could pass for a key: give each key a line of its own, or choose a name of another length", keyTextSize)
	case len(name) > maxKeyName:
		return fmt.Errorf("a key's name may have %d bytes, and this has %d", maxKeyName, len(name))
	case strings.ContainsAny(name, "*#?[]"):
		return errors.New("a name with one of * # ? [ ] could pass for a pattern: use letters, digits and . - _ @")
	case strings.IndexFunc(name, plain) != 0 || strings.ContainsFunc(name, func(r rune) bool { return !allowed(r) }):
		return errors.New("a key's name is one word of letters, digits and . - _ @, which starts with a letter or a digit")
	}
	return nil
}

// ReadNamedKeys reads the public keys at each path, as [ReadPublicKeys] does, with
// their names. A name is the word after a key, on its line, and never comes from a
// comment, a file's name or a certificate's metadata. A key that no line names has
// the name "". Keys may share a name, but a key with two names is an error.
//
// So that a list's last key can be revoked, a path may be a file of comments, or a
// directory with no key file. An empty file, which may be half written, is an error.
func ReadNamedKeys(paths ...string) (map[PublicKey]string, error) {
	named, names := map[PublicKey]keyEntry{}, map[PublicKey]string{}
	for _, path := range paths {
		entries, keyless, err := readPublicEntries(path)
		if err != nil {
			return nil, err
		}
		if len(entries) == 0 && keyless != "" {
			return nil, fmt.Errorf("%s holds no public key: if that is meant, put a comment in it and nothing else", keyless)
		}
		for _, e := range entries {
			earlier := named[e.key]
			switch {
			case earlier.name == "":
				named[e.key], names[e.key] = e, e.name
			case e.name != "" && e.name != earlier.name:
				return nil, fmt.Errorf("%s: line %d names a key %q, and line %d of %s names it %q: a key has one name",
					e.path, e.line, e.name, earlier.line, earlier.path, earlier.name)
			}
		}
	}
	return names, nil
}

// AllowNamedKeys admits the CURVE clients that hold one of the keys. The user is the
// key's name, or the key if its name is "". It refuses a key whose name fails [CheckKeyName].
func AllowNamedKeys(names map[PublicKey]string) Authorizer {
	names = maps.Clone(names)
	return func(ctx context.Context, c Client) (string, error) {
		key, err := anyKey(ctx, c)
		if err != nil {
			return "", err
		}
		name, listed := names[c.Key]
		if !listed {
			return "", fmt.Errorf("the key %s is not on the list", key)
		}
		if name == "" {
			return key, nil
		}
		if err := CheckKeyName(name); err != nil {
			return "", fmt.Errorf("the key %s: %w", key, err)
		}
		return name, nil
	}
}
