package config

import (
	"context"
	"crypto/tls"
	"errors"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/jms/gateway/stomp"
	"github.com/skeinmq/skein/jms/gateway/xmpp"
	"github.com/skeinmq/skein/metrics"
	"github.com/skeinmq/skein/socket"
)

type bridgeSection struct {
	place
	URL          string       `toml:"url,required"`
	User         string       `toml:"user"`
	PasswordFile filePath     `toml:"password_file"`
	TLSCert      filePath     `toml:"tls_cert"`
	TLSKey       filePath     `toml:"tls_key"`
	TLSCA        filePath     `toml:"tls_ca"`
	Out          []outSection `toml:"out"`
	In           []inSection  `toml:"in"`
}

type outSection struct {
	place
	From         destination `toml:"from,required"`
	Selector     string      `toml:"selector"`
	Subscription string      `toml:"subscription"`
	To           string      `toml:"to,required"`
	Key          string      `toml:"key"`
}

type inSection struct {
	place
	From         string      `toml:"from,required"`
	Subscription string      `toml:"subscription"`
	To           destination `toml:"to,required"`
}

type bridge interface {
	Stats() gateway.Stats
	Close() error
}

// A protocol has the functions that check and open a bridge of one gateway package.
type protocol struct {
	check func(gateway.Config) error
	open  func(context.Context, *jms.Node, gateway.Config) (bridge, error)
}

func protocolOf[B bridge](check func(gateway.Config) error, open func(context.Context, *jms.Node, gateway.Config) (B, error)) *protocol {
	return &protocol{check, func(ctx context.Context, n *jms.Node, cfg gateway.Config) (bridge, error) { return open(ctx, n, cfg) }}
}

func (b *bridgeSection) protocol() *protocol {
	switch url := strings.ToLower(b.URL); {
	case strings.HasPrefix(url, "amqp"):
		return protocolOf(amqp.CheckBridge, amqp.OpenBridge)
	case strings.HasPrefix(url, "stomp"):
		return protocolOf(stomp.CheckBridge, stomp.OpenBridge)
	case strings.HasPrefix(url, "xmpp"):
		return protocolOf(xmpp.CheckBridge, xmpp.OpenBridge)
	}
	return nil
}

func (b *bridgeSection) settings() *credentials.Settings {
	return (&securitySection{place: b.place, TLSCert: b.TLSCert, TLSKey: b.TLSKey, TLSCA: b.TLSCA}).settings()
}

func (b *bridgeSection) config(n name) gateway.Config {
	cfg := gateway.Config{Name: string(n), URL: b.URL, User: b.User}
	for _, r := range b.Out {
		cfg.Out = append(cfg.Out, gateway.Out{From: jms.Destination(r.From), Selector: r.Selector, Subscription: r.Subscription, To: r.To, Key: r.Key})
	}
	for _, r := range b.In {
		cfg.In = append(cfg.In, gateway.In{From: r.From, Subscription: r.Subscription, To: jms.Destination(r.To)})
	}
	return cfg
}

func (d *document) checkBridges() error {
	var errs []error
	for n, b := range d.Bridges {
		errs = append(errs, b.checkAs(n))
	}
	return errors.Join(errs...)
}

func (b *bridgeSection) checkAs(n name) error {
	switch {
	case b.protocol() == nil:
		return b.key("url").errorf("start it with amqp://, amqps://, stomp://, stomps://, xmpp://, xmpps:// or xmpp+plain://")
	case (b.User == "") != (b.PasswordFile == ""):
		return b.errorf("give both user and password_file, or neither")
	}
	cfg := b.config(n)
	if b.settings().HasTLS() {
		cfg.TLS = new(tls.Config)
	}
	mistake, found := errors.AsType[*gateway.ConfigError](b.protocol().check(cfg))
	switch {
	case !found:
		return b.settings().Check()
	case mistake.List != "":
		return b.key(mistake.List).item(mistake.Index).key(mistake.Field).wrap(mistake.Err)
	case b.has(mistake.Field):
		return b.key(mistake.Field).wrap(mistake.Err)
	}
	return b.wrap(mistake.Err)
}

func bridgeClientID(n name) string { return "bridge:" + string(n) }

// subscriptions returns the durable subscriptions that the bridge makes, with only their
// names and client ids set.
func (b *bridgeSection) subscriptions(n name) (all []jms.Subscription) {
	for _, route := range b.Out {
		if route.Subscription != "" {
			all = append(all, jms.Subscription{Name: route.Subscription, ClientID: bridgeClientID(n)})
		}
	}
	return all
}

// A bridgeStart is all that is needed to start a bridge, with its files already read.
type bridgeStart struct {
	section bridgeSection
	cfg     gateway.Config
	value   string // the bridge's entry in values, to tell whether a reload changes it
}

type runningBridge struct {
	*bridgeStart
	bridge
	collector prometheus.Collector
}

func (b *bridgeSection) read(n name, value string) (*bridgeStart, error) {
	cfg := b.config(n)
	var secure socket.Config
	err := b.settings().Apply(&secure)
	if err == nil && b.PasswordFile != "" {
		cfg.Password, err = credentials.ReadPassword(string(b.PasswordFile))
		err = b.key("password_file").wrap(err)
	}
	cfg.TLS = secure.TLS
	if err == nil {
		err = b.wrap(b.protocol().check(cfg))
	}
	return &bridgeStart{*b, cfg, value}, err
}

func startBridges(s *Service, f *File, _ *Options) error {
	s.onClose(func() (err error) {
		for _, n := range sortedKeys(s.inForce.bridges) {
			err = errors.Join(err, s.stopBridge(n))
		}
		return err
	})
	for _, n := range sortedKeys(f.doc.Bridges) {
		section := f.doc.Bridges[n]
		start, err := section.read(n, s.inForce.values["bridges."+string(n)])
		if err == nil {
			err = s.startBridge(s.ctx, start)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Service) startBridge(ctx context.Context, start *bridgeStart) error {
	cfg := start.cfg
	cfg.Logger = s.log
	opened, err := start.section.protocol().open(ctx, s.node, cfg)
	if err != nil {
		return start.section.wrap(err)
	}
	running := &runningBridge{start, opened, metrics.Bridge(cfg.Name, opened)}
	s.inForce.bridges[name(cfg.Name)] = running
	if s.registry != nil {
		s.registry.MustRegister(running.collector)
	}
	return nil
}

func (s *Service) stopBridge(n name) error {
	running := s.inForce.bridges[n]
	delete(s.inForce.bridges, n)
	if s.registry != nil {
		s.registry.Unregister(running.collector)
	}
	return running.Close()
}
