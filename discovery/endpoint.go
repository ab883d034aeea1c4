package discovery

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
)

// An endpoint is one that a member can advertise: it has a host and a port or,
// for ipc, only a path.
type endpoint struct {
	scheme, host, path string
	port               uint16
}

func parseEndpoint(text string) (e endpoint, err error) {
	if err := checkText("endpoint", strings.TrimSpace(text), maxName); err != nil {
		return e, err
	}
	scheme, rest, _ := strings.Cut(strings.TrimSpace(text), "://")
	switch e.scheme = strings.ToLower(scheme); e.scheme {
	case "ipc":
		if e.path = rest; rest == "" || rest == "*" {
			return e, errors.New("no path: give the endpoint that Bind returned")
		}
		return e, nil
	case "ws", "wss":
		if i := strings.IndexByte(rest, '/'); i >= 0 {
			rest, e.path = rest[:i], rest[i:]
		}
	case "tcp", "tls":
	default:
		return e, errors.New("other processes can reach only tcp://, tls://, ws://, wss:// and ipc://")
	}
	if e.host, e.port, err = splitAddress(rest); err == nil && e.port == 0 {
		err = errors.New("no port: give the endpoint that Bind returned")
	}
	return e, err
}

func (e endpoint) String() string {
	if e.scheme == "ipc" {
		return "ipc://" + e.path
	}
	return e.scheme + "://" + net.JoinHostPort(e.host, strconv.Itoa(int(e.port))) + e.path
}

// relative reports whether e depends on a process's working directory.
func (e endpoint) relative() bool {
	return e.scheme == "ipc" && !filepath.IsAbs(e.path) && !strings.HasPrefix(e.path, "@")
}

// local reports whether e means something else on each machine.
func (e endpoint) local() bool {
	ip, _ := netip.ParseAddr(e.host) // a name gives the zero address
	return e.scheme == "ipc" || ip.IsLoopback() || strings.TrimSuffix(e.host, ".") == "localhost"
}

func isWildcard(host string) bool {
	ip, _ := netip.ParseAddr(host) // a name gives the zero address
	return host == "*" || ip.Unmap().IsUnspecified()
}

// advertised returns a bound endpoint as others must dial it, for a member at self.
func advertised(text string, self netip.Addr) (string, error) {
	e, err := parseEndpoint(text)
	if err == nil && e.relative() {
		e.path, err = filepath.Abs(e.path)
	}
	if err != nil {
		return "", fmt.Errorf("advertise %q: %w", text, err)
	}
	if isWildcard(e.host) {
		e.host = self.String()
	}
	return e.String(), nil
}

// dialable reports whether a member at self may dial what one at owner
// advertises. A member elsewhere must not point it at this machine's own sockets.
func dialable(text string, owner, self netip.Addr) bool {
	e, err := parseEndpoint(text)
	near := owner == self || owner.IsLoopback() && self.IsLoopback()
	return err == nil && e.String() == text && !isWildcard(e.host) && !e.relative() && (near || !e.local())
}
