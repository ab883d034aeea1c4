package websocket

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
)

// A Policy says which requests a server upgrades.
type Policy struct {
	// Subprotocols are those that the server speaks, the best first.
	Subprotocols []string

	// SubprotocolOptional admits a client that offers none of Subprotocols.
	SubprotocolOptional bool

	// Origins are the foreign origins that are admitted, as patterns of [path.Match]
	// for the host, or for scheme://host. A request with no Origin header, which is not
	// from a browser, is always admitted.
	Origins []string

	// TrustHost reports whether a request's Host header is sure to name this server, so
	// that a page of that host is not foreign. If it is nil, every Host is trusted.
	TrustHost func(host string) bool
}

// CheckOrigins refuses a pattern of hosts that is malformed.
func CheckOrigins(patterns []string) error {
	for _, pattern := range patterns {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("bad origin pattern %q: write a host such as app.example.com or *.example.com", pattern)
		}
	}
	return nil
}

// answer adds the headers of the response to h, and returns its status. It also returns
// the subprotocol, or else why r is refused.
func (p Policy) answer(r *http.Request, h http.Header) (status int, subprotocol string, err error) {
	if err := checkRequest(r); err != nil {
		h.Set(versionHeader, version)
		return http.StatusBadRequest, "", err
	}
	i := slices.IndexFunc(p.Subprotocols, func(ours string) bool { return findToken(r.Header, protocolHeader, ours) != "" })
	if i < 0 && !p.SubprotocolOptional {
		return http.StatusBadRequest, "", fmt.Errorf("no common WebSocket subprotocol: the peer offers %+.100q, and this side speaks %s",
			strings.Join(r.Header.Values(protocolHeader), ","), strings.Join(p.Subprotocols, " or "))
	}
	if origin := r.Header.Get("Origin"); origin != "" && !p.admits(origin, r.Host) {
		return http.StatusForbidden, "", fmt.Errorf("foreign origin %+.100q: add its host to the allowed origins to admit it", origin)
	}
	setUpgrade(h)
	h.Set(acceptHeader, acceptKey(r.Header.Get(keyHeader)))
	if i >= 0 {
		subprotocol = p.Subprotocols[i]
		h.Set(protocolHeader, findToken(r.Header, protocolHeader, subprotocol))
	}
	return http.StatusSwitchingProtocols, subprotocol, nil
}

// checkRequest follows RFC 6455, section 4.2.1.
func checkRequest(r *http.Request) error {
	key, err := base64.StdEncoding.DecodeString(r.Header.Get(keyHeader))
	switch {
	case !hasUpgrade(r.Header):
		return errors.New("not a WebSocket request: it needs the headers Upgrade: websocket and Connection: Upgrade")
	case r.Method != http.MethodGet || !r.ProtoAtLeast(1, 1):
		return errors.New("not a WebSocket request: it must be a GET of HTTP/1.1")
	case r.Host == "":
		return errors.New("not a WebSocket request: it needs a Host header")
	case r.Header.Get(versionHeader) != version:
		return fmt.Errorf("unknown WebSocket version %+.20q: this side speaks %s", r.Header.Get(versionHeader), version)
	case err != nil || len(key) != keySize || len(r.Header.Values(keyHeader)) != 1:
		return fmt.Errorf("not a WebSocket request: it needs one %s, of %d bytes in base64", keyHeader, keySize)
	}
	return nil
}

// admits reports whether a page of origin may connect, when it has asked for host.
func (p Policy) admits(origin, host string) bool {
	page, err := url.Parse(origin)
	if err != nil {
		return false
	}
	if host != "" && strings.EqualFold(page.Host, host) && (p.TrustHost == nil || p.TrustHost(host)) {
		return true
	}
	return slices.ContainsFunc(p.Origins, func(pattern string) bool {
		name := page.Host
		if strings.Contains(pattern, "://") {
			name = page.Scheme + "://" + page.Host
		}
		matched, _ := path.Match(strings.ToLower(pattern), strings.ToLower(name)) // a bad pattern matches nothing
		return matched
	})
}
