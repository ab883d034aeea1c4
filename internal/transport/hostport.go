package transport

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// parseHostPort returns the canonical form of host:port. Errors suggest a
// correction, which starts with prefix.
func parseHostPort(prefix, s string, r role) (string, error) {
	host, port, err := splitHostPort(prefix, s)
	if err != nil {
		return "", err
	}
	if host, err = parseHost(host, r); err != nil {
		return "", err
	}
	if port == "" {
		if host == "" {
			host = "127.0.0.1"
		}
		return "", fmt.Errorf("no port: write %s%s", prefix, net.JoinHostPort(host, "5555"))
	}
	if port, err = parsePort(port, r); err != nil {
		return "", err
	}
	switch {
	case host != "":
		return net.JoinHostPort(host, port), nil
	case r == binding:
		return "", fmt.Errorf("no host: write %[1]s127.0.0.1:%[2]s, or %[1]s*:%[2]s for every interface", prefix, port)
	default:
		return "", fmt.Errorf("no host: write %slocalhost:%s", prefix, port)
	}
}

// splitHostPort differs from net's in allowing a missing port, and in taking
// brackets around IPv6 addresses only.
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
	if ip, err := netip.ParseAddr(host); err != nil || !ip.Is6() || strings.ContainsAny(host, "[; ") {
		return "", "", fmt.Errorf("%q is not an IPv6 address: only those go in brackets, as in %s[::1]:5555", host, prefix)
	}
	return host, port, nil
}

func parseHost(host string, r role) (string, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String(), nil
	}
	switch {
	case host == wildcard && r == connecting:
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

func parsePort(port string, r role) (string, error) {
	n, err := strconv.ParseUint(port, 10, 16)
	switch {
	case err != nil && port != wildcard:
		return "", fmt.Errorf("bad port %q: write a number from 1 to 65535", port)
	case n != 0:
		return strconv.FormatUint(n, 10), nil
	case r == connecting:
		return "", fmt.Errorf("the port %s is only for binding: write the port that the peer bound", port)
	}
	return wildcard, nil
}
