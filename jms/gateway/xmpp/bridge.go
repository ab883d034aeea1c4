// Package xmpp bridges a node to an XMPP account: its chats, its rooms, and its
// contacts' presence.
//
// docs/bridges.md is the guide, and says how far XMPP confirms a message. The
// package uses only the public API of package jms.
package xmpp

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"mellium.im/xmpp/jid"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/internal/bridge"
)

// An address is one of these prefixes and a JID, or anyone.
const (
	chatPrefix     = "chat:"
	roomPrefix     = "room:"
	presencePrefix = "presence:"
	anyone         = "*"
)

// The schemes that do not use TLS from the first byte.
const startTLS, plainText = "xmpp", "xmpp+plain"

var protocol = bridge.Protocol{
	Schemes: map[string]bridge.Scheme{startTLS: {Port: "5222", TLS: true}, "xmpps": {Port: "5223", TLS: true}, plainText: {Port: "5222"}},
	To:      func(text string) (string, error) { return address(text, chatPrefix, roomPrefix) },
	From:    func(text string) (string, error) { return address(text, chatPrefix, roomPrefix, presencePrefix) },
}

func address(text string, prefixes ...string) (string, error) {
	kind, name, _ := strings.Cut(text, ":")
	kind, name = strings.ToLower(strings.TrimSpace(kind))+":", strings.TrimSpace(name)
	j, err := jid.Parse(name)
	for _, prefix := range prefixes {
		switch {
		case kind != prefix:
		case name == anyone && kind != roomPrefix:
			return kind + name, nil
		case err == nil && j.Localpart() != "" && j.Resourcepart() == "":
			return kind + bare(j), nil
		}
	}
	return "", fmt.Errorf("%.80q: write %sNAME@DOMAIN", text, strings.Join(prefixes, "NAME@DOMAIN or "))
}

// bare returns an address without its resource, in the form that is compared.
func bare(j jid.JID) string { return strings.ToLower(j.Bare().String()) }

// A Bridge moves messages between a node and an XMPP account.
type Bridge struct{ core *bridge.Bridge }

// CheckBridge returns the error that OpenBridge would return for cfg at any node, without
// opening anything.
func CheckBridge(cfg gateway.Config) error {
	_, _, _, err := clean(cfg)
	return err
}

func clean(given gateway.Config) (cfg gateway.Config, server *bridge.Server, account jid.JID, err error) {
	if cfg, server, err = protocol.Clean(given); err != nil {
		return cfg, nil, account, err
	}
	if account, err = jid.Parse(strings.ToLower(strings.TrimSpace(cfg.User))); err != nil || account.Localpart() == "" || account.Resourcepart() != "" {
		return cfg, nil, account, &gateway.ConfigError{Field: "user", Err: errors.New("write the account's address, as NAME@DOMAIN")}
	}
	if server.TLS != nil && (cfg.TLS == nil || cfg.TLS.ServerName == "") {
		server.TLS.ServerName = account.Domainpart() // whichever host serves it
	}
	return cfg, server, account, nil
}

// OpenBridge starts a bridge. It returns once the bridge has attached to the node's
// destinations. The bridge connects to the server in the background.
//
// The URL is xmpp://HOST:PORT, which requires STARTTLS, or xmpps:// for TLS from the start, or
// xmpp+plain:// for no TLS. The user is the account's address.
//
// An address is "chat:NAME@DOMAIN" or "room:NAME@DOMAIN" or, to receive from,
// "presence:NAME@DOMAIN". A route from "chat:*" gets anyone's messages, and a route from
// "presence:*" gets the presence of all contacts. A message to "chat:*" goes to the address in
// its property xmpp_to.
func OpenBridge(ctx context.Context, node *jms.Node, cfg gateway.Config) (*Bridge, error) {
	cfg, server, account, err := clean(cfg)
	if err != nil {
		return nil, err
	}
	core, err := bridge.Open(ctx, node, cfg)
	if err != nil {
		return nil, err
	}
	l := core.NewLink(account.String())
	importer := l.NewImporter()
	l.Keep(func(ctx context.Context) error {
		open, hangUp := bridge.WithGrace(ctx)
		defer hangUp()
		s, err := login(open, server, account, cfg.Password)
		if err != nil {
			return err
		}
		return newClient(s, &cfg, l, importer).run(ctx, core.Exporters, hangUp)
	})
	return &Bridge{core}, nil
}

// Stats returns the bridge's current state and counters.
func (b *Bridge) Stats() gateway.Stats { return b.core.Stats() }

// Close stops the bridge, and leaves the node open. It may be called more than once, and
// always returns nil.
func (b *Bridge) Close() error {
	b.core.Close()
	return nil
}
