package transport

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/internal/schemename"
)

// Parts are the pieces of an address of the form source;host:port/path, which the
// schemes over TCP have.
type Parts struct {
	Source string // the local host:port that a connection starts from, if given
	Host   string // without brackets, such as those of an IPv6 address
	Port   string
	Path   string // with its leading slash; tcp and tls have none
}

// String returns the address.
func (p Parts) String() string {
	if p.Source == "" {
		return p.HostPort() + p.Path
	}
	return p.Source + ";" + p.HostPort() + p.Path
}

// HostPort returns the host and the port, as package net takes them.
func (p Parts) HostPort() string { return net.JoinHostPort(p.Host, p.Port) }

// Parts splits e's address. It does not check the pieces, any of which may be empty, and it
// accepts brackets around any host. For every scheme but tcp and tls, the first slash
// starts the path.
func (e Endpoint) Parts() (Parts, error) {
	p, err := e.split()
	p.Host, _ = cutBrackets(p.Host)
	return p, err
}

// split is Parts, but leaves the host in its brackets.
func (e Endpoint) split() (p Parts, err error) {
	rest, hasPaths := e.Address, e.Scheme != "tcp" && e.Scheme != "tls"
	// In ws://tcp://host, the slashes are those of a second scheme, and start no path.
	if i := strings.IndexByte(rest, '/'); hasPaths && i >= 0 && !strings.HasPrefix(rest[max(i-1, 0):], "://") {
		rest, p.Path = rest[:i], rest[i:]
	}
	if source, destination, found := strings.Cut(rest, ";"); found {
		if source == "" {
			return Parts{}, errors.New("no source address before the semicolon: write one, or remove the semicolon")
		}
		p.Source, rest = source, destination
	}
	if p.Host, p.Port, err = splitHostPort(e.Scheme+"://", rest); err != nil {
		return Parts{}, err
	}
	return p, nil
}

// canonicalParts is Parts, checked and in canonical form.
func (e Endpoint) canonicalParts(use purpose) (Parts, error) {
	p, err := e.split()
	if err != nil {
		return Parts{}, err
	}
	if p.Path != "" && !schemename.UsesWebSocket(e.Scheme) {
		return Parts{}, fmt.Errorf("path %q in an address of TCP: write only host:port", p.Path)
	}
	if p.Source != "" {
		if use == binding {
			return Parts{}, errors.New("source;destination is only for connecting: write one host:port")
		}
		if p.Source, err = canonicalSource(p.Source); err != nil {
			return Parts{}, fmt.Errorf("source address: %w", err)
		}
	}
	if p.Host, p.Port, err = canonicalHostPort(e.Scheme+"://", p.Host, p.Port, use); err != nil {
		return Parts{}, err
	}
	if schemename.UsesWebSocket(e.Scheme) {
		p.Path = cmp.Or(p.Path, "/")
		if _, err := url.ParseRequestURI(p.Path); err != nil || strings.ContainsAny(p.Path, " #") {
			return Parts{}, fmt.Errorf("bad path %q: write a space as %%20, # as %%23 and %% as %%25", p.Path)
		}
	}
	return p, nil
}

func canonicalSource(source string) (string, error) {
	host, port, err := splitHostPort("", source)
	if err == nil {
		host, port, err = canonicalHostPort("", host, port, binding)
	}
	return net.JoinHostPort(host, port), err
}

// canonicalHostPort checks a host and a port that splitHostPort returned. Errors suggest
// a correction, which starts with prefix.
func canonicalHostPort(prefix, host, port string, use purpose) (_, _ string, err error) {
	host, bracketed := cutBrackets(host)
	if bracketed && !isIPv6(host) {
		return "", "", fmt.Errorf("%q is not an IPv6 address: only those go in brackets, as in %s[::1]:5555", host, prefix)
	}
	if host, err = parseHost(host, use); err != nil {
		return "", "", err
	}
	if port == "" {
		return "", "", fmt.Errorf("no port: write %s%s", prefix, net.JoinHostPort(cmp.Or(host, "127.0.0.1"), "5555"))
	}
	if port, err = parsePort(port, use); err != nil {
		return "", "", err
	}
	switch {
	case host != "":
		return host, port, nil
	case use == binding:
		return "", "", fmt.Errorf("no host: write %[1]s127.0.0.1:%[2]s, or %[1]s*:%[2]s for every interface", prefix, port)
	default:
		return "", "", fmt.Errorf("no host: write %slocalhost:%s", prefix, port)
	}
}

// splitHostPort differs from net's in allowing a missing port, and in leaving the host
// in its brackets.
func splitHostPort(prefix, s string) (host, port string, err error) {
	inside, bracketed := strings.CutPrefix(s, "[")
	if !bracketed {
		if strings.Contains(s, "://") {
			return "", "", fmt.Errorf("more than one scheme: give one endpoint at a time, as in %shost:5555", prefix)
		}
		if strings.Count(s, ":") > 1 {
			return "", "", fmt.Errorf("too many colons: an IPv6 address needs brackets, as in %s[::1]:5555", prefix)
		}
		host, port, _ = strings.Cut(s, ":")
		return host, port, nil
	}
	host, after, closed := strings.Cut(inside, "]")
	port, colon := strings.CutPrefix(after, ":")
	if !closed || (after != "" && !colon) {
		return "", "", fmt.Errorf("misplaced bracket: write an IPv6 address as in %s[::1]:5555", prefix)
	}
	return "[" + host + "]", port, nil
}

// cutBrackets takes a host that splitHostPort returned.
func cutBrackets(host string) (inside string, bracketed bool) {
	if !strings.HasPrefix(host, "[") {
		return host, false
	}
	return host[1 : len(host)-1], true
}

func isIPv6(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.Is6() && !strings.ContainsAny(host, "[; ")
}

func parseHost(host string, use purpose) (string, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String(), nil
	}
	switch {
	case host == wildcard && use == connecting:
		return "", errors.New("the host * is only for binding: write the peer's name or address, such as localhost")
	case host == wildcard || host == "":
		return host, nil
	case strings.Trim(host, "0123456789.") == "":
		return "", fmt.Errorf("%q is not an IPv4 address: write four numbers from 0 to 255 and a port, as in 127.0.0.1:5555", host)
	}
	for _, c := range host {
		if !isNameChar(c) {
			return "", fmt.Errorf("%q in the host name: write only ASCII letters, digits, dots, hyphens and underscores", c)
		}
	}
	return strings.ToLower(host), nil
}

func isNameChar(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '.' || c == '-' || c == '_'
}

func parsePort(port string, use purpose) (string, error) {
	n, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err != nil && port != wildcard:
		return "", fmt.Errorf("bad port %q: write a number from 1 to 65535", port)
	case n != 0:
		return strconv.FormatUint(n, 10), nil
	case use == connecting:
		return "", fmt.Errorf("the port %s is only for binding: write the port that the peer bound", port)
	}
	return wildcard, nil
}
