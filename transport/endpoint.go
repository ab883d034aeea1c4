package transport

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/skeinmq/skein/internal/schemename"
)

// wildcard stands for any address, port, path or name.
const wildcard = "*"

// An Endpoint is a place to bind or connect.
type Endpoint struct {
	Scheme  string // in lower case, without "://"
	Address string // what follows "://"
}

// String returns the form that parses back to e.
func (e Endpoint) String() string { return e.Scheme + "://" + e.Address }

// Parse splits an endpoint of any scheme. It drops the spaces around s, and puts the
// scheme in lower case, but does not check the address. Its error says what to write,
// and leaves quoting s to the caller.
func Parse(s string) (Endpoint, error) {
	s = strings.TrimSpace(s)
	if strings.ContainsFunc(s, unicode.IsControl) {
		return Endpoint{}, errors.New("control character in the endpoint: remove it")
	}
	scheme, address, found := strings.Cut(s, "://")
	switch {
	case !found || scheme == "":
		return Endpoint{}, errors.New("no scheme: write tcp://host:port, ipc://path or inproc://name")
	case !isScheme(scheme):
		return Endpoint{}, fmt.Errorf("bad scheme %q: write a letter and then letters, digits, +, - or ., as in tcp://", scheme)
	case address != strings.TrimSpace(address):
		// The space could be a typo or the start of a path, and a wrong guess would leave
		// two peers waiting for each other.
		return Endpoint{}, errors.New("space after the scheme: remove it")
	}
	return Endpoint{Scheme: strings.ToLower(scheme), Address: address}, nil
}

// isScheme follows RFC 3986, section 3.1.
func isScheme(s string) bool {
	for i, c := range s {
		letter := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || !strings.ContainsRune("0123456789+-.", c)) {
			return false
		}
	}
	return true
}

// ParseBind is [Parse] for an endpoint to listen on. For a built-in scheme it also checks
// the address, and puts the address in canonical form, so that two spellings of one
// endpoint compare equal. It does no I/O.
func ParseBind(s string) (Endpoint, error) { return parse(s, binding) }

// ParseConnect is like [ParseBind], for an endpoint to dial.
func ParseConnect(s string) (Endpoint, error) { return parse(s, connecting) }

// purpose is what an endpoint is for. Wildcards make sense only when binding.
type purpose int

const (
	binding purpose = iota
	connecting
)

func parse(s string, use purpose) (Endpoint, error) {
	e, err := Parse(s)
	switch {
	case err != nil:
	case e.Scheme == "ipc":
		err = checkPath(e.Address, use)
	case e.Scheme == "inproc":
		err = checkName(e.Address, use)
	case schemename.UsesTCP(e.Scheme):
		var parts Parts
		parts, err = e.canonicalParts(use)
		e.Address = parts.String()
	}
	if err != nil {
		return Endpoint{}, err
	}
	return e, nil
}
