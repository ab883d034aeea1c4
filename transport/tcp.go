package transport

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/skeinmq/skein/internal/loopback"
)

// keepAlive gives up on a silent peer after 10 + 3×5 = 25 s.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}

// TCP is the transport of tcp://host:port and tcp://source:port;host:port. To bind, the
// host may be an interface's name or *, and the port *.
type TCP struct{}

// Listen implements [Transport].
func (TCP) Listen(e Endpoint) (net.Listener, error) {
	config := net.ListenConfig{KeepAliveConfig: keepAlive}
	return listenTCP(e, config.Listen)
}

// listenTCP is Listen with a parameter for the function that opens the system's listener,
// so that a test of wildcards can stay on the loopback interface.
func listenTCP(e Endpoint, listen func(ctx context.Context, network, address string) (net.Listener, error)) (net.Listener, error) {
	ctx := context.Background()
	parts, err := e.canonicalParts(binding)
	if err != nil {
		return nil, err
	}
	local, err := resolveLocal(ctx, parts.HostPort(), netip.Addr.Is4)
	if err != nil {
		return nil, err
	}
	network := "tcp"
	if local.IP.To4() != nil {
		network = "tcp4" // or Go would open 0.0.0.0 to IPv6 as well
	}
	ln, err := listen(ctx, network, local.String())
	if err != nil {
		return nil, cause(err)
	}
	local.Port = ln.Addr().(*net.TCPAddr).Port
	if local.IP == nil {
		local.IP = net.IPv4zero // libzmq dials [::] only with its IPv6 option on
	}
	return tcpListener{ln, local}, nil
}

// Dial implements [Transport]. The connection is a *net.TCPConn.
func (TCP) Dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	parts, err := e.canonicalParts(connecting)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{KeepAliveConfig: keepAlive}
	if parts.Source != "" {
		family := netip.Addr.Is4
		if strings.Contains(parts.Host, ":") {
			family = netip.Addr.Is6
		}
		local, err := resolveLocal(ctx, parts.Source, family)
		if err != nil {
			return nil, fmt.Errorf("source address: %w", err)
		}
		dialer.LocalAddr = local
		if local.Port != 0 {
			dialer.Control = reuseAddress
		}
	}
	c, err := dialer.DialContext(ctx, "tcp", parts.HostPort())
	return c, cause(err)
}

// IsLocal implements [Local]: every address of e's host must be a loopback address.
func (TCP) IsLocal(ctx context.Context, e Endpoint) bool {
	parts, err := e.canonicalParts(binding)
	return err == nil && loopback.Host(ctx, parts.Host)
}

// resolveLocal turns a canonical host:port of this machine into an address, which has no IP
// if the host is the wildcard. If the host has several IPs, it takes the first that is
// preferred, or else the first.
func resolveLocal(ctx context.Context, address string, preferred func(netip.Addr) bool) (*net.TCPAddr, error) {
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	var local net.TCPAddr
	if service != wildcard {
		if local.Port, err = net.DefaultResolver.LookupPort(ctx, "tcp", service); err != nil {
			return nil, err
		}
	}
	if host == wildcard {
		return &local, nil
	}
	ips, err := localIPs(ctx, host)
	if err != nil {
		return nil, err
	}
	if len(ips) == 0 {
		return nil, fmt.Errorf("%s has no IP address: give it one, or name another interface", host)
	}
	ip := ips[max(0, slices.IndexFunc(ips, preferred))]
	local.IP, local.Zone = ip.AsSlice(), ip.Zone()
	return &local, nil
}

// localIPs reads host as an address, an interface or a host name, in that order.
func localIPs(ctx context.Context, host string) ([]netip.Addr, error) {
	if ip, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{ip}, nil
	}
	// Where a sandbox hides the interfaces, host names must still work.
	interfaces, _ := net.Interfaces()
	for _, ifc := range interfaces {
		if strings.EqualFold(ifc.Name, host) {
			return interfaceIPs(ifc)
		}
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return nil, fmt.Errorf("neither an interface nor a known host: %w", err)
	}
	for i, ip := range ips {
		ips[i] = ip.Unmap()
	}
	return ips, nil
}

func interfaceIPs(ifc net.Interface) ([]netip.Addr, error) {
	addrs, err := ifc.Addrs()
	if err != nil {
		return nil, err
	}
	var ips []netip.Addr
	for _, addr := range addrs {
		prefix, err := netip.ParsePrefix(addr.String())
		if err != nil {
			continue // not an IP network
		}
		ip := prefix.Addr()
		if ip.IsLinkLocalUnicast() {
			ip = ip.WithZone(ifc.Name)
		}
		ips = append(ips, ip)
	}
	return ips, nil
}

// A tcpListener has an address that this machine can dial.
type tcpListener struct {
	net.Listener
	addr *net.TCPAddr
}

func (l tcpListener) Addr() net.Addr { return l.addr }
