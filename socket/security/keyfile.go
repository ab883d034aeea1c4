package security

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/keyname"
)

// ReadSecretKey reads the secret key in a file: the output of "skein keygen",
// a secret certificate of pyzmq or CZMQ, or the key alone in Z85.
func ReadSecretKey(path string) (SecretKey, error) {
	f, err := readKeyFile(path)
	if err != nil {
		return SecretKey{}, err
	}
	secrets := slices.Concat(f.secret, f.bare)
	if len(secrets) != 1 {
		return SecretKey{}, fmt.Errorf("%s holds %d secret keys, and must hold one", path, len(secrets))
	}
	key := newSecretKey(secrets[0].key)
	for _, public := range f.public {
		if key.Public() != public.key {
			return SecretKey{}, fmt.Errorf("%s: the public key does not belong to the secret key", path)
		}
	}
	return key, nil
}

// ReadPublicKeys reads the public keys in a file: the output of "skein keygen",
// a certificate of pyzmq or CZMQ, or a list of keys in Z85, one on each line,
// with comments after "#". Given a directory, it reads the files there whose
// names end with ".key" or ".pub". Finding no key is an error. It leaves out
// the keys' names: see [ReadNamedKeys].
func ReadPublicKeys(path string) ([]PublicKey, error) {
	entries, _, err := readPublicEntries(path)
	if err == nil && len(entries) == 0 {
		err = fmt.Errorf("%s holds no public key", path)
	}
	var keys []PublicKey
	for _, e := range entries {
		keys = append(keys, e.key)
	}
	return keys, err
}

// readPublicEntries reads a file, or the key files of a directory. If one of those files has
// no public key and is not just comments, that may be a mistake, and keyless is the file's
// path.
func readPublicEntries(path string) (keys []keyEntry, keyless string, _ error) {
	paths := []string{path}
	if entries, err := os.ReadDir(path); err == nil {
		paths = nil
		for _, e := range entries {
			if !e.IsDir() && publicFile.MatchString(e.Name()) {
				paths = append(paths, filepath.Join(path, e.Name()))
			}
		}
	}
	for _, p := range paths {
		f, err := readKeyFile(p)
		if err != nil {
			return nil, "", err
		}
		if len(f.public)+len(f.bare) == 0 && (!f.hasComment || f.hasContent) {
			keyless = p
		}
		for _, e := range append(f.public, f.bare...) {
			e.path = p
			keys = append(keys, e)
		}
	}
	return keys, keyless, nil
}

var publicFile = regexp.MustCompile(`(?i)^[^.].*\.(key|pub)$`)

// A keyFile is the keys of a file, by how they were labelled.
type keyFile struct {
	public, secret, bare []keyEntry
	// hasComment says that some line is a comment, and hasContent that some line is neither
	// that nor blank.
	hasComment, hasContent bool
}

// A keyEntry is a key, with its name if it has one, and where it was read.
type keyEntry struct {
	key  [keySize]byte
	name string
	path string
	line int
}

func readKeyFile(path string) (keyFile, error) {
	file, err := os.Open(path)
	if err != nil {
		return keyFile{}, err
	}
	defer file.Close()
	f, err := parseKeyFile(file)
	if err != nil {
		return keyFile{}, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// parseKeyFile reads all the forms at once, since no line of one can be taken
// for another: a key has no space or quote, and cannot start with "#".
func parseKeyFile(r io.Reader) (f keyFile, err error) {
	lines := bufio.NewScanner(r)
	lines.Split(scanLines)
	metadata := false // within that section of a certificate
	for number := 1; lines.Scan(); number++ {
		line := strings.TrimPrefix(lines.Text(), "\uFEFF")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		if words[0][0] == '#' {
			f.hasComment = true
			continue
		}
		f.hasContent = true
		if metadata && (line[0] == ' ' || line[0] == '\t') {
			continue
		}
		if section := strings.ToLower(words[0]); section == "metadata" || section == "curve" {
			metadata = section == "metadata"
			continue
		}
		parts := keyLine.FindStringSubmatch(strings.Join(words, " "))
		list := &f.bare
		switch strings.ToLower(parts[1]) {
		case "public":
			list = &f.public
		case "secret":
			list = &f.secret
		}
		e, err := parseKeyEntry(parts[2])
		if err == nil && e.name != "" && list == &f.secret {
			err = errors.New("a name goes after the public key, not the secret one")
		}
		if err != nil {
			return keyFile{}, fmt.Errorf("line %d: %w", number, err)
		}
		e.line = number
		*list = append(*list, e)
	}
	return f, lines.Err()
}

// scanLines also ends a line at a CR alone. Otherwise a comment would hide every later key.
func scanLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if i := bytes.IndexAny(data, "\r\n"); i >= 0 && data[i] == '\r' && i+1 < len(data) && data[i+1] != '\n' {
		return i + 1, data[:i], nil
	}
	return bufio.ScanLines(data, atEOF)
}

// parseKeyEntry reads a key and the name that may follow it, each perhaps in quotes.
func parseKeyEntry(text string) (e keyEntry, err error) {
	const quotes = `"'`
	// Quotes may hold spaces around the key.
	text = strings.TrimSpace(strings.Trim(text, quotes))
	key, name, named := strings.Cut(text, " ")
	e.key, err = decodeKey(strings.Trim(key, quotes))
	switch {
	case !named:
		return e, err
	case err != nil:
		return e, fmt.Errorf("%w; a line has a key, and then its name if it has one", err)
	}
	e.name = strings.Trim(name, quotes)
	if err := keyname.Check(e.name); err != nil {
		return e, fmt.Errorf("after the key: %w; a comment starts with a space and #", err)
	}
	return e, nil
}

// keyLine matches any line, as a label if it has one, a key with its name, and a comment. Only
// a certificate has "=" after the label; elsewhere that is the key's first digit.
var keyLine = regexp.MustCompile(`(?i)^(?:(public|secret)(?:-key ?= ?| ))?(.*?)(?: #.*)?$`)
