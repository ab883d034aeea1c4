// Package keyname has the rule for the names that key files give to CURVE keys. Package
// security applies the rule when it reads a name, and the command when it writes one.
//
// It imports no other package of Skein.
package keyname

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
)

const (
	maxSize     = 64
	keyTextSize = 40 // the length of a key in Z85
)

// Check returns an error if name cannot be the name of a key. A name has up to 64 bytes of
// letters, digits and ".-_@", and starts with a letter or a digit. Its length differs from
// a key's. So no access rule can mistake a name for a key or for a pattern.
//
// The error does not quote name, which may be a misplaced secret.
func Check(name string) error {
	plain := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	allowed := func(r rune) bool { return plain(r) || unicode.IsMark(r) || strings.ContainsRune(".-_@", r) }
	switch {
	case name == "":
		return errors.New("a key's name cannot be empty")
	case len(name) == keyTextSize:
		return fmt.Errorf("a name of %d characters could pass for a key: give each key a line of its own, or choose a name of another length", keyTextSize)
	case len(name) > maxSize:
		return fmt.Errorf("a key's name may have %d bytes, and this has %d", maxSize, len(name))
	case strings.ContainsAny(name, "*#?[]"):
		return errors.New("a name with one of * # ? [ ] could pass for a pattern: use letters, digits and . - _ @")
	case strings.IndexFunc(name, plain) != 0 || strings.ContainsFunc(name, func(r rune) bool { return !allowed(r) }):
		return errors.New("a key's name is one word of letters, digits and . - _ @, which starts with a letter or a digit")
	}
	return nil
}
