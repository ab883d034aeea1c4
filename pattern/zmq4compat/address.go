package zmq4compat

import (
	"cmp"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// normalize writes an endpoint in the one spelling that Skein's events use, with
// anyHost for go-zeromq's empty or wildcard host. What it cannot read it leaves
// for Bind or Connect to refuse.
func normalize(endpoint, anyHost string) string {
	scheme, rest, ok := strings.Cut(strings.TrimSpace(endpoint), "://")
	if !ok {
		return endpoint
	}
	if scheme = strings.ToLower(scheme); scheme == "ipc" || scheme == "inproc" {
		return scheme + "://" + rest
	}
	rest, path, _ := strings.Cut(rest, "/")
	if path != "" {
		path = "/" + path
	}
	ends := strings.Split(rest, ";") // a source may come first
	for i, end := range ends {
		ends[i] = normalizeHostPort(end, anyHost)
	}
	return scheme + "://" + strings.Join(ends, ";") + path
}

func normalizeHostPort(text, anyHost string) string {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		return text
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host = ip.Unmap().String()
	} else if host = strings.ToLower(host); host == "" || host == "*" {
		host = anyHost
	}
	if n, err := strconv.ParseUint(cmp.Or(port, "0"), 10, 16); err == nil {
		if port = strconv.FormatUint(n, 10); n == 0 {
			port = "*"
		}
	}
	return net.JoinHostPort(host, port)
}

// address returns the net.Addr of an endpoint that Bind returned.
func address(endpoint string) net.Addr {
	scheme, rest, _ := strings.Cut(endpoint, "://")
	switch scheme {
	case "ipc":
		return &net.UnixAddr{Net: "unix", Name: rest}
	case "inproc":
		return namedAddr{scheme, rest}
	}
	hostPort, _, _ := strings.Cut(rest, "/")
	if addr, err := netip.ParseAddrPort(hostPort); err == nil {
		return net.TCPAddrFromAddrPort(addr)
	}
	return namedAddr{"tcp", hostPort}
}

type namedAddr struct{ network, name string }

func (a namedAddr) Network() string { return a.network }
func (a namedAddr) String() string  { return a.name }
