package bridge

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/skeinmq/skein/codec/selector"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
)

// A Protocol describes a bridge's protocol, as far as Clean needs to know it.
type Protocol struct {
	Schemes map[string]Scheme
	// Keys and Subscriptions say whether an Out may have a Key, and an In a
	// Subscription.
	Keys, Subscriptions bool
	// To and From check an address in the other system, and return its canonical form.
	To, From func(string) (string, error)
}

// A Scheme is one way to reach a server.
type Scheme struct {
	Port string
	TLS  bool
}

// A Server is where a URL points.
type Server struct {
	Scheme, Host, Port string
	// Path is the virtual host, or empty.
	Path string
	// TLS is nil if the scheme has none.
	TLS *tls.Config
}

// Dial opens a TCP connection, which is closed when ctx ends.
func (s *Server) Dial(ctx context.Context) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: DialTimeout}).DialContext(ctx, "tcp", net.JoinHostPort(s.Host, s.Port))
	if err == nil {
		context.AfterFunc(ctx, func() { _ = conn.Close() })
	}
	return conn, err
}

// Clean returns cfg with each name and address in canonical form, or a [*gateway.ConfigError].
func (p *Protocol) Clean(cfg gateway.Config) (gateway.Config, *Server, error) {
	var first *gateway.ConfigError
	var at gateway.ConfigError
	check := func(field string, err error) {
		if err != nil && first == nil {
			first = &gateway.ConfigError{List: at.List, Index: at.Index, Field: field, Err: err}
		}
	}
	claimed := map[[2]string]bool{}
	claim := func(subscription string) (err error) {
		key := [2]string{at.List, strings.TrimSpace(subscription)}
		if claimed[key] && subscription != "" {
			err = errors.New("another route has that name")
		}
		claimed[key] = true
		return err
	}
	server, err := p.parseURL(&cfg)
	check("url", err)
	cfg.Name = strings.TrimSpace(cfg.Name)
	if cfg.Name == "" || len(cfg.Name) > 64 || strings.ContainsFunc(cfg.Name, unicode.IsControl) {
		check("name", errors.New("a bridge needs a name of 1 to 64 printable bytes"))
	}
	if len(cfg.Out)+len(cfg.In) == 0 {
		check("out", errors.New("a bridge needs a route, out or in"))
	}
	cfg.Out, cfg.In = slices.Clone(cfg.Out), slices.Clone(cfg.In)
	for i := range cfg.Out {
		at = gateway.ConfigError{List: "out", Index: i}
		p.cleanOut(&cfg.Out[i], check)
		if slices.Contains(cfg.Out[:i], cfg.Out[i]) {
			check("from", errors.New("the route is listed twice"))
		}
		check("subscription", claim(cfg.Out[i].Subscription))
	}
	for i := range cfg.In {
		at = gateway.ConfigError{List: "in", Index: i}
		p.cleanIn(&cfg.In[i], check)
		if slices.Contains(cfg.In[:i], cfg.In[i]) {
			check("from", errors.New("the route is listed twice"))
		}
		check("subscription", claim(cfg.In[i].Subscription))
	}
	if first != nil {
		return cfg, nil, first
	}
	return cfg, server, nil
}

func (p *Protocol) cleanOut(r *gateway.Out, check func(string, error)) {
	var err error
	r.From, err = jms.ParseDestination(string(r.From))
	check("from", err)
	if r.From == jms.Exchange(r.From.Name()) {
		check("from", errors.New("an exchange holds no messages: name a queue that is bound to it"))
	}
	r.To, err = p.To(strings.TrimSpace(r.To))
	check("to", err)
	_, err = selector.Parse(r.Selector)
	check("selector", err)
	if r.Subscription != "" && !r.From.IsTopic() {
		check("subscription", errors.New("only a topic has subscriptions"))
	}
	if r.Key != "" && (!p.Keys || !strings.HasPrefix(r.To, "exchange:") || len(r.Key) > 255) {
		check("key", errors.New("is only for an AMQP exchange, and has up to 255 bytes"))
	}
}

func (p *Protocol) cleanIn(r *gateway.In, check func(string, error)) {
	var err error
	r.From, err = p.From(strings.TrimSpace(r.From))
	check("from", err)
	r.To, err = jms.ParseDestination(string(r.To))
	check("to", err)
	if words := strings.Split(r.To.Name(), "."); r.To.IsTopic() && (slices.Contains(words, "*") || slices.Contains(words, "#")) {
		check("to", errors.New("a message goes to one topic, so its name cannot have a wildcard"))
	}
	if strings.HasPrefix(r.To.Name(), "~") {
		check("to", errors.New("names that start with ~ are the node's own"))
	}
	if r.Subscription != "" && (!p.Subscriptions || !strings.HasPrefix(r.From, "/topic/")) {
		check("subscription", errors.New("is only for a STOMP broker's topic"))
	}
}

// StreamRefusal returns the error for an inward route from a RabbitMQ stream. The broker does
// not remember a reader's position in such a stream, and acknowledgements mean nothing there.
func StreamRefusal(from string) error {
	return fmt.Errorf("%s is a stream, of which a bridge would miss what is published while it is away: "+
		"bind a classic or quorum queue beside the stream, and take from that", from)
}

// parseURL quotes nothing in its errors, since a URL may hold a password.
func (p *Protocol) parseURL(cfg *gateway.Config) (*Server, error) {
	u, err := url.Parse(strings.TrimSpace(cfg.URL))
	if strings.Contains(cfg.URL, "@") {
		return nil, errors.New("give the user and the password by themselves, not in the URL")
	}
	form := fmt.Errorf("write SCHEME://HOST:PORT, with at most a virtual host after it, where the scheme is %s", strings.Join(slices.Sorted(maps.Keys(p.Schemes)), " or "))
	if err != nil || u.Hostname() == "" || u.RawQuery+u.Fragment != "" {
		return nil, form
	}
	scheme, known := p.Schemes[u.Scheme]
	s := &Server{Scheme: u.Scheme, Host: strings.ToLower(u.Hostname()), Port: cmp.Or(u.Port(), scheme.Port), Path: strings.TrimPrefix(u.Path, "/")}
	switch port, err := strconv.ParseUint(s.Port, 10, 16); {
	case !known || err != nil || port == 0:
		return nil, form
	case scheme.TLS:
		s.TLS = cmp.Or(cfg.TLS, new(tls.Config)).Clone()
		s.TLS.ServerName = cmp.Or(s.TLS.ServerName, s.Host)
	case cfg.TLS != nil:
		return nil, fmt.Errorf("%s:// has no TLS, so the TLS settings would be ignored", u.Scheme)
	}
	return s, nil
}
