package security

import (
	"context"
	"fmt"
	"maps"

	"github.com/skeinmq/skein/internal/keyname"
)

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
// key's name, or the key if its name is "". It refuses a key whose name is not valid.
//
// A valid name has up to 64 bytes of letters, digits and ".-_@", and starts with a letter or
// a digit. It does not have exactly 40 bytes, since it could then be mistaken for a key.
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
		if err := keyname.Check(name); err != nil {
			return "", fmt.Errorf("the key %s: %w", key, err)
		}
		return name, nil
	}
}
