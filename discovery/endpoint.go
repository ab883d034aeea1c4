package discovery

import (
	"errors"
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/transport"
)

// An endpoint is an endpoint that a member can advertise, in canonical form.
type endpoint struct {
	transport.Endpoint
	// parts is zero unless the address has a host and a port.
	parts transport.Parts
}

func parseEndpoint(text string) (e endpoint, err error) {
	if err := checkText("endpoint", strings.TrimSpace(text), maxName); err != nil {
		return e, err
	}
	if e.Endpoint, err = transport.ParseBind(text); err != nil {
		return e, err
	}
	if e.Scheme != "ipc" {
		e.parts = hostAndPort(e.Endpoint)
	}
	switch {
	case e.Scheme == "inproc":
		return e, errors.New("other processes can reach only tcp://, tls://, ws://, wss://, ipc:// and a scheme of your own")
	case e.Address == "" || e.Address == "*":
		return e, errors.New("no address: give the endpoint that Bind returned")
	case e.parts.Port == "*" || e.parts.Port == "0":
		return e, errors.New("no port: give the endpoint that Bind returned")
	}
	return e, nil
}

// parseOwnEndpoint is parseEndpoint for an endpoint that this member is to advertise. As in package
// net, any host may be in brackets.
func parseOwnEndpoint(text string) (endpoint, error) {
	if e, err := transport.Parse(text); err == nil && schemename.UsesTCP(e.Scheme) {
		if parts, err := e.Parts(); err == nil {
			e.Address = parts.String() // String puts brackets only around an IPv6 address
			text = e.String()
		}
	}
	return parseEndpoint(text)
}

// hostAndPort returns the parts of e, or zero if its address is of another form. The address of a
// user's scheme may have any form.
func hostAndPort(e transport.Endpoint) transport.Parts {
	parts, err := e.Parts()
	_, notNumber := strconv.ParseUint(parts.Port, 10, 16)
	if err != nil || notNumber != nil && parts.Port != "*" {
		return transport.Parts{}
	}
	return parts
}

// custom reports whether e has a user's scheme.
func (e endpoint) custom() bool { return !schemename.UsesTCP(e.Scheme) && e.Scheme != "ipc" }

// opaque reports whether only a user's transport can tell where e leads.
func (e endpoint) opaque() bool { return e.custom() && e.parts == transport.Parts{} }

// relative reports whether e depends on a process's working directory.
func (e endpoint) relative() bool {
	return e.Scheme == "ipc" && !filepath.IsAbs(e.Address) && !strings.HasPrefix(e.Address, "@")
}

// local reports whether e's address means something else on each machine.
func (e endpoint) local() bool {
	ip, _ := netip.ParseAddr(e.parts.Host) // a name gives the zero address
	return e.Scheme == "ipc" || ip.IsLoopback() || strings.EqualFold(strings.TrimSuffix(e.parts.Host, "."), "localhost")
}

// anyHost reports whether e has a port on every interface.
func (e endpoint) anyHost() bool {
	return e.parts.Port != "" && (e.parts.Host == "" || isWildcard(e.parts.Host))
}

func isWildcard(host string) bool {
	ip, _ := netip.ParseAddr(host) // a name gives the zero address
	return host == "*" || ip.Unmap().IsUnspecified()
}

// sameMachine reports whether the members at two addresses share a machine.
func sameMachine(a, b netip.Addr) bool { return a == b || a.IsLoopback() && b.IsLoopback() }

// advertised returns a bound endpoint as others must dial it, for a member at self.
func advertised(text string, self netip.Addr) (string, error) {
	e, err := parseOwnEndpoint(text)
	if err == nil && e.relative() {
		e.Address, err = filepath.Abs(e.Address)
	}
	if err != nil {
		return "", fmt.Errorf("advertise %q: %w", text, err)
	}
	if e.anyHost() {
		e.parts.Host = self.String()
		e.Address = e.parts.String()
	}
	return e.String(), nil
}

// dialable parses an endpoint that another member advertises, and reports whether this member may
// dial it. near says that the other member is on this machine. A member elsewhere must not be able
// to make this one dial its own machine's sockets.
func dialable(text string, near bool) (_ endpoint, ok bool) {
	e, err := parseEndpoint(text)
	return e, err == nil && !e.anyHost() && !e.relative() && (near || !e.local())
}
