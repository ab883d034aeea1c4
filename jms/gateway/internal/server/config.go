package server

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"strings"

	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// Config sets up a Server.
type Config struct {
	// Protocol and Example, such as "AMQP" and "127.0.0.1:5672", are for the texts of errors
	// and logs.
	Protocol, Example string
	// Scheme and TLSScheme are the protocol's own words for "tcp" and "tls".
	Scheme, TLSScheme string

	// Bind is where to listen: HOST:PORT, with or without a scheme.
	Bind []string
	// TLS sets up the endpoints that use TLS.
	TLS *tls.Config
	// Authorize checks logins. Unless it is set, or TLS demands a certificate, only Insecure
	// lets the server listen beyond this machine.
	Authorize security.Authorizer
	Insecure  bool
	// MaxConnections bounds the clients. The default is 4,096.
	MaxConnections int
	// Logger may be nil.
	Logger *slog.Logger
}

// Check returns the error that Listen would return for a mistake in cfg. It does not try to
// listen.
func (cfg Config) Check() error {
	_, err := cfg.endpoints()
	return err
}

func (cfg Config) endpoints() (endpoints []endpoint, _ error) {
	switch {
	case len(cfg.Bind) == 0:
		return nil, fmt.Errorf("%s listener needs somewhere to bind", cfg.a())
	case cfg.MaxConnections < 0:
		return nil, fmt.Errorf("%s listener's limits cannot be negative", cfg.a())
	}
	for _, text := range cfg.Bind {
		if hasLogin(text) { // it is not quoted, since it may have a password
			return nil, fmt.Errorf("%s listener's bind has no user or password: write HOST:PORT, such as %s", cfg.a(), cfg.Example)
		}
		e, err := cfg.parseBind(text)
		if err != nil {
			return nil, fmt.Errorf("bind %q: %w", text, err)
		}
		endpoints = append(endpoints, e)
	}
	return endpoints, nil
}

// hasLogin reports whether text has a user before its host, as a client's URL does. A
// password may have a slash, and only a WebSocket's endpoint has a path.
func hasLogin(text string) bool {
	if e, err := transport.Parse(text); err == nil && (e.Scheme == "ws" || e.Scheme == "wss") {
		text, _, _ = strings.Cut(e.Address, "/")
	}
	return strings.Contains(text, "@")
}

// a returns the protocol's name after its article.
func (cfg Config) a() string {
	if strings.IndexAny(cfg.Protocol, "AEIO") == 0 {
		return "an " + cfg.Protocol
	}
	return "a " + cfg.Protocol
}

// An endpoint is a place to listen. Its Scheme is one that package transport knows, and
// written is the scheme that the user wrote.
type endpoint struct {
	transport.Endpoint
	written string
}

func (e endpoint) String() string { return e.written + "://" + e.Address }

// parseBind takes an endpoint over TCP, whose scheme is tcp if it has none.
func (cfg Config) parseBind(text string) (endpoint, error) {
	if !strings.Contains(text, "://") {
		text = "tcp://" + strings.TrimSpace(text)
	}
	e, err := transport.Parse(text)
	if err != nil {
		return endpoint{}, err
	}
	written := e.Scheme
	known := written == "tcp" || written == "tls" || written == cfg.Scheme || written == cfg.TLSScheme
	switch {
	case schemename.UsesTCP(e.Scheme): // ws and wss stay, since they may have a path
	case written == cfg.TLSScheme:
		e.Scheme, e.Address = "tls", strings.TrimSuffix(e.Address, "/") // as in a client's URL
	default:
		e.Scheme, e.Address = "tcp", strings.TrimSuffix(e.Address, "/")
	}
	if parts, err := e.Parts(); !known || err == nil && parts.Port == "" {
		return endpoint{}, fmt.Errorf("write HOST:PORT, such as %s, or tls://HOST:PORT", cfg.Example)
	}
	e, err = transport.ParseBind(e.String())
	return endpoint{e, written}, err
}
