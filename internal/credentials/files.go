package credentials

import (
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// ReadGossipKeys reads a file with an AES key in base64 on each line.
func ReadGossipKeys(path string) (keys [][]byte, _ error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	for number, line := range entries(text) {
		key, err := base64.StdEncoding.DecodeString(line)
		if n := len(key); err != nil || n != 16 && n != 24 && n != 32 {
			return nil, fmt.Errorf("%s: line %d: write 16, 24 or 32 bytes in base64", path, number)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("%s holds no key", path)
	}
	return keys, nil
}

// A file whose lines end with CR alone would otherwise pass for one user with a long password.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// entries yields the lines that are not blank or comments, with their numbers.
func entries(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for i, line := range strings.Split(lineEnds.Replace(text), "\n") {
			line = strings.TrimSpace(line)
			if line != "" && line[0] != '#' && !yield(i+1, line) {
				return
			}
		}
	}
}

// ReadPassword reads a file with one line.
func ReadPassword(path string) (string, error) {
	text, err := readText(path)
	password := strings.Trim(text, "\r\n")
	if err == nil && (password == "" || strings.Contains(password, "\n")) {
		err = fmt.Errorf("%s must hold one line, the password", path)
	}
	return password, err
}

// ReadPasswords reads a file with a user:password on each line.
func ReadPasswords(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	passwords, err := parsePasswords(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return passwords, nil
}

// parsePasswords quotes nothing in its errors: any part of a bad line may be
// a password.
func parsePasswords(text string) (map[string]string, error) {
	passwords, seen := map[string]string{}, map[string]bool{}
	for number, line := range entries(text) {
		user, password, _ := strings.Cut(line, ":")
		user, password = strings.TrimSpace(user), strings.TrimSpace(password)
		if user == "" || password == "" {
			return nil, fmt.Errorf("line %d: write user:password", number)
		}
		// Access rules compare names in Unicode's composed form, so two names that differ
		// only in that form are one user.
		composed := norm.NFC.String(user)
		if seen[composed] {
			return nil, fmt.Errorf("line %d repeats a user", number)
		}
		passwords[user], passwords[composed], seen[composed] = password, password, true
	}
	if strings.TrimSpace(text) == "" { // as a file is while it is being written
		return nil, errors.New("no user:password lines: if that is meant, put a comment in it")
	}
	return passwords, nil
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("%s is not UTF-8 text", path)
	}
	return strings.TrimPrefix(string(data), "\ufeff"), err
}
