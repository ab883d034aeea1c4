package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// keepAlive gives up on a silent peer after 10 + 3×5 = 25 s.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 10 * time.Second, Interval: 5 * time.Second, Count: 3}

// tcp is the scheme of tcp://host:port and tcp://source:port;host:port.
type tcp struct{}

func (tcp) parse(rest string, r role) (Endpoint, error) { return parseTCP("tcp://", rest, r) }

// parseTCP serves every scheme over TCP. Errors suggest a correction, which
// starts with prefix.
func parseTCP(prefix, rest string, r role) (ep Endpoint, err error) {
	if source, destination, found := strings.Cut(rest, ";"); found {
		if r == binding {
			return Endpoint{}, errors.New("source;destination is only for connecting: write one host:port")
		}
		if ep.Source, err = parseHostPort("", source, binding); err != nil {
			return Endpoint{}, fmt.Errorf("source address: %w", err)
		}
		rest = destination
	}
	ep.Address, err = parseHostPort(prefix, rest, r)
	return ep, err
}

func (tcp) listen(ctx context.Context, ep Endpoint, _ Options) (Listener, error) {
	local, err := resolveLocal(ctx, ep.Address, netip.Addr.Is4)
	if err != nil {
		return nil, err
	}
	network := "tcp"
	if local.IP.To4() != nil {
		network = "tcp4" // or Go would open 0.0.0.0 to IPv6 as well
	}
	config := net.ListenConfig{KeepAliveConfig: keepAlive}
	ln, err := config.Listen(ctx, network, local.String())
	if err != nil {
		return nil, cause(err)
	}
	local.Port = ln.Addr().(*net.TCPAddr).Port
	if local.IP == nil {
		local.IP = net.IPv4zero // libzmq dials [::] only with its IPv6 option on
	}
	ep.Address = local.String()
	return &tcpListener{ln.(*net.TCPListener), ep}, nil
}

func (tcp) dial(ctx context.Context, ep Endpoint, o Options) (Conn, error) {
	if o.Dial != nil {
		return dialWith(ctx, "tcp", ep, o)
	}
	dialer := net.Dialer{KeepAliveConfig: keepAlive}
	if ep.Source != "" {
		family := netip.Addr.Is4
		if strings.HasPrefix(ep.Address, "[") {
			family = netip.Addr.Is6
		}
		local, err := resolveLocal(ctx, ep.Source, family)
		if err != nil {
			return nil, fmt.Errorf("source address: %w", err)
		}
		dialer.LocalAddr = local
		if local.Port != 0 {
			dialer.Control = reuseAddress
		}
	}
	c, err := dialer.DialContext(ctx, "tcp", ep.Address)
	if err != nil {
		return nil, cause(err)
	}
	return c.(*net.TCPConn), nil
}

// resolveLocal turns a canonical host:port of this machine into an address,
// with no IP for a wildcard. Of several it takes the first preferred one.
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

type tcpListener struct {
	ln *net.TCPListener
	ep Endpoint
}

func (l *tcpListener) Accept() (Conn, error) {
	c, err := l.ln.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (l *tcpListener) Close() error       { return l.ln.Close() }
func (l *tcpListener) Endpoint() Endpoint { return l.ep }
