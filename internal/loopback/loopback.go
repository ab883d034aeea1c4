// Package loopback tells whether an address can be reached only from this
// machine, for the listeners that are closed by default.
//
// It imports no other package of Skein.
package loopback

import (
	"context"
	"net"
	"net/netip"
	"slices"
)

// Host reports whether every address of a host name or IP address is a
// loopback address. A wildcard, or a name that does not resolve, is not.
func Host(ctx context.Context, host string) bool {
	if host == "" || host == "*" {
		return false
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	return err == nil && !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return !a.Unmap().IsLoopback() })
}
