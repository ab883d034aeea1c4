package discovery

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/skeinmq/skein/internal/linking"
	"github.com/skeinmq/skein/internal/loopback"
	"github.com/skeinmq/skein/internal/scheme"
	"github.com/skeinmq/skein/jms"
)

// Config sets up a member of a gossip group.
type Config struct {
	// Name is unique in the group. The default is the id of Node, or else random.
	Name string
	// Bind is the HOST:PORT to gossip on, by both UDP and TCP. The host * is
	// every interface, and the port * or 0 is a free one. The default is
	// 127.0.0.1:7946.
	Bind string
	// Advertise is the HOST:PORT by which other members reach this one, if that differs from Bind.
	Advertise string
	// Seeds are the HOST:PORT addresses of any other members. A seed that is not in the group is
	// tried again and again, which also heals a network partition.
	Seeds []string

	// Keys encrypt the gossip, and keep out any member that has none of them. The first key
	// encrypts, and every key is tried for decrypting. Each has 16, 24 or 32 bytes.
	Keys [][]byte
	// Insecure lets a member with no Keys listen beyond this machine, or choose
	// the links of a Node that authenticates its peers.
	Insecure bool

	// Node is optional. If it is set, the member advertises the node's endpoints and the
	// destinations that the node is a home of, and links the node to the homes that it needs.
	Node *jms.Node
	// Endpoints, if set, are advertised in place of those that Node listens on.
	Endpoints []string
	// Schemes names the program's own endpoint schemes, such as "quic", that Endpoints and
	// Group.Offer may use. The built-in schemes need not be named, nor those for which Node has a
	// transport. Any other scheme is refused as a mistake.
	Schemes []string
	// Status is the member's first status.
	Status string

	// Pace is the probe interval: how often the member probes another. Every other timer is a
	// multiple of it. Make it several times the longest round trip, and the same at all members.
	// The default is 1 s, and the minimum is 10 ms.
	Pace time.Duration
	// Logger, if set, logs members that come and go, links and refusals.
	Logger *slog.Logger

	// tap lets a test stand between the member and the network.
	tap func(*gossipTransport) memberlist.Transport
}

// Check returns the error that Join would return for c's values. It does not try c's addresses and
// keys.
func (c Config) Check() error {
	_, err := c.cleaned()
	return err
}

// cleaned returns c with its defaults filled in and its text in canonical form.
func (c Config) cleaned() (_ Config, err error) {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Bind = cmp.Or(strings.TrimSpace(c.Bind), "127.0.0.1:7946")
	c.Pace = cmp.Or(c.Pace, time.Second)
	if c.Pace < 10*time.Millisecond {
		return c, fmt.Errorf("a pace of %v is too quick: the least is 10ms", c.Pace)
	}
	name := rand.Text()
	if c.Node != nil {
		name = c.Node.ID()
	}
	if c.Schemes, err = cleanSchemes(c.Schemes); err != nil {
		return c, err
	}
	for _, endpoint := range c.Endpoints {
		if err := c.checkEndpoint(endpoint); err != nil {
			return c, err
		}
	}
	if c.Name, err = cleanName("name", cmp.Or(strings.TrimSpace(c.Name), name)); err != nil {
		return c, err
	}
	if c.Status, err = cleanText("status", c.Status, maxStatus); err != nil {
		return c, err
	}
	c.Seeds = slices.DeleteFunc(slices.Clone(c.Seeds), func(s string) bool { return strings.TrimSpace(s) == "" })
	for _, seed := range c.Seeds {
		host, port, err := splitAddress(seed)
		if err == nil && (port == 0 || isWildcard(host)) {
			err = errors.New("a wildcard is only for binding: write the member's host and port")
		}
		if err != nil {
			return c, fmt.Errorf("seed %q: %w", seed, err)
		}
	}
	return c, nil
}

// cleanSchemes returns a copy of names, in lower case and with no outer spaces.
func cleanSchemes(names []string) (cleaned []string, _ error) {
	for _, name := range names {
		clean, err := scheme.ParseName(strings.TrimSpace(name))
		if err != nil {
			return nil, fmt.Errorf("bad Config.Schemes: %q %w", name, err)
		}
		cleaned = append(cleaned, clean)
	}
	return cleaned, nil
}

// checkEndpoint refuses an endpoint that the member cannot advertise, or whose scheme
// it does not know. The Schemes of c must have been cleaned.
func (c Config) checkEndpoint(text string) error {
	e, err := parseOwnEndpoint(text)
	if err != nil {
		return fmt.Errorf("advertise %q: %w", text, err)
	}
	if !e.custom() || slices.Contains(c.Schemes, e.Scheme) || c.Node != nil && c.Node.NewLinker(linking.Config{}).HasScheme(e.Scheme) {
		return nil
	}
	return fmt.Errorf("advertise %q: unknown scheme %q: write tcp://, tls://, ws://, wss:// or ipc://, or name a scheme of your own in Config.Schemes", text, e.Scheme)
}

// memberlist returns the gossip's settings, without its delegates and transport.
func (c Config) memberlist(ctx context.Context) (*memberlist.Config, error) {
	m := memberlist.DefaultLANConfig()
	m.Name, m.Label, m.AdvertisePort = c.Name, "skein/1", 0
	m.ProbeInterval, m.ProbeTimeout, m.GossipInterval = c.Pace, c.Pace/2, c.Pace/5
	m.PushPullInterval, m.GossipToTheDeadTime, m.TCPTimeout = 10*c.Pace, 30*c.Pace, max(10*c.Pace, 2*time.Second)
	m.AwarenessMaxMultiplier = slowestProbe
	m.DeadNodeReclaimTime = time.Nanosecond // zero would mean never

	for i, key := range c.Keys {
		if memberlist.ValidateKey(key) != nil {
			return nil, fmt.Errorf("gossip key %d has %d bytes: it needs 16, 24 or 32", i+1, len(key))
		}
	}
	var err error
	if len(c.Keys) > 0 {
		if m.Keyring, err = memberlist.NewKeyring(c.Keys, c.Keys[0]); err != nil {
			return nil, err
		}
	}

	bind, err := resolve(ctx, c.Bind)
	if err != nil {
		return nil, fmt.Errorf("bind %q: %w", c.Bind, err)
	}
	m.BindAddr, m.BindPort = bind[0].Addr().String(), int(bind[0].Port())
	if len(c.Keys) == 0 && !c.Insecure && !loopback.Host(ctx, m.BindAddr) {
		return nil, fmt.Errorf("bind %q: other machines could join, and nothing authenticates them: set gossip keys, or choose insecure", c.Bind)
	}
	if strings.TrimSpace(c.Advertise) == "" {
		if bind[0].Addr() == netip.IPv6Unspecified() {
			return nil, fmt.Errorf("bind %q: say which address to advertise", c.Bind)
		}
		return m, nil
	}
	public, err := resolve(ctx, c.Advertise)
	if err == nil && public[0].Addr().IsUnspecified() {
		err = errors.New("a wildcard is only for binding: write the host that others reach")
	}
	if err != nil {
		return nil, fmt.Errorf("advertise %q: %w", c.Advertise, err)
	}
	m.AdvertiseAddr, m.AdvertisePort = public[0].Addr().String(), int(public[0].Port())
	return m, nil
}

// splitAddress reads HOST:PORT. The port * is 0.
func splitAddress(address string) (host string, port uint16, _ error) {
	host, digits, err := net.SplitHostPort(strings.TrimSpace(address))
	if err != nil || host == "" || strings.ContainsAny(host+digits, "/; ") {
		return "", 0, errors.New("write HOST:PORT, such as 127.0.0.1:7946")
	}
	n, err := strconv.ParseUint(digits, 10, 16)
	if err != nil && digits != "*" {
		return "", 0, fmt.Errorf("bad port %.20q: write a number up to 65535", digits)
	}
	return strings.ToLower(host), uint16(n), nil
}

// resolve returns at least one address for HOST:PORT, with the IPv4 addresses first.
func resolve(ctx context.Context, address string) (all []netip.AddrPort, _ error) {
	host, port, err := splitAddress(address)
	if err != nil {
		return nil, err
	}
	if host == "*" {
		host = "0.0.0.0"
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, ip := range ips {
		all = append(all, netip.AddrPortFrom(ip.Unmap(), port))
	}
	slices.SortFunc(all, netip.AddrPort.Compare)
	return all, err
}
