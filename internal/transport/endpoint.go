package transport

import (
	"errors"
	"strings"
	"unicode"
)

// wildcard stands for any address, port, path or name.
const wildcard = "*"

// Endpoint is a place to bind or connect. Its fields are canonical, so
// spellings that differ only in form compare equal.
type Endpoint struct {
	Scheme  string // in lower case, without "://"
	Address string // a path for ipc, a name for inproc, and otherwise host:port
	Source  string // the local host:port that a tcp connection starts from, if given
	Path    string // for ws and wss, what the HTTP request asks for
}

// String returns the form that parses back to e.
func (e Endpoint) String() string {
	if e.Source != "" {
		return e.Scheme + "://" + e.Source + ";" + e.Address + e.Path
	}
	return e.Scheme + "://" + e.Address + e.Path
}

// UsesDescriptors reports whether each connection of e has a file descriptor. Those
// of inproc have none, nor need those of a user's listener on a network of its own.
func (e Endpoint) UsesDescriptors() bool {
	_, err := schemeNamed(e.Scheme)
	return err == nil && e.Scheme != "inproc"
}

// role is what an endpoint is for. Wildcards make sense only when binding.
type role int

const (
	binding role = iota
	connecting
)

// ParseBind reads an endpoint to listen on. It does no I/O. Its error says what
// to write, and leaves quoting the endpoint to the caller.
func ParseBind(s string) (Endpoint, error) { return parse(s, binding) }

// ParseConnect is like ParseBind, for an endpoint to dial.
func ParseConnect(s string) (Endpoint, error) { return parse(s, connecting) }

func parse(s string, r role) (Endpoint, error) {
	s = strings.TrimSpace(s)
	if strings.ContainsFunc(s, unicode.IsControl) {
		return Endpoint{}, errors.New("control character in the endpoint: remove it")
	}
	name, rest, found := strings.Cut(s, "://")
	if !found || name == "" {
		return Endpoint{}, errors.New("no scheme: write tcp://host:port, ipc://path or inproc://name")
	}
	name = strings.ToLower(name)
	sch, err := schemeNamed(name)
	if err != nil {
		return Endpoint{}, err
	}
	// It could be a slip or the start of a path, and a wrong guess would
	// leave two peers waiting for each other.
	if rest != strings.TrimSpace(rest) {
		return Endpoint{}, errors.New("space after the scheme: remove it")
	}
	ep, err := sch.parse(rest, r)
	if err != nil {
		return Endpoint{}, err
	}
	ep.Scheme = name
	return ep, nil
}
