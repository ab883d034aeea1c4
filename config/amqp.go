package config

import (
	"cmp"
	"errors"
	"math"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/gateway/amqp"
	"github.com/skeinmq/skein/metrics"
)

type amqpSection struct {
	place
	Bind           []string `toml:"bind,required"`
	PlainUsersFile filePath `toml:"plain_users_file"`
	TLSCert        filePath `toml:"tls_cert"`
	TLSKey         filePath `toml:"tls_key"`
	TLSCA          filePath `toml:"tls_ca"`
	Insecure       bool     `toml:"insecure"`
	MaxMessageSize size     `toml:"max_message_size"`
	MaxConnections count    `toml:"max_connections"`
}

func (a *amqpSection) common() *listenerSection {
	return &listenerSection{name: "amqp", insecure: a.Insecure, securitySection: securitySection{
		place: a.place, PlainUsersFile: a.PlainUsersFile, TLSCert: a.TLSCert, TLSKey: a.TLSKey, TLSCA: a.TLSCA,
	}}
}

func (a *amqpSection) maxMessageSize() int { return int(min(a.MaxMessageSize, math.MaxInt)) }

func (a *amqpSection) check() error {
	return errors.Join(
		a.common().checkBind(a.Bind, func(endpoint string) error { return amqp.Config{Bind: []string{endpoint}}.Check() }),
		a.key("max_message_size").wrap(amqp.Config{Bind: []string{"localhost:0"}, MaxMessageSize: a.maxMessageSize()}.Check()),
	)
}

func (f *File) amqpSection() *amqpSection { return cmp.Or(f.doc.AMQP, new(amqpSection)) }

func startAMQP(s *Service, f *File, o *Options) error {
	section, bind := f.amqpSection(), f.Plan(*o).AMQP
	if len(bind) == 0 {
		return nil
	}
	server, err := section.common().secure(s.config.Server, bind, s.logWarning)
	if err != nil {
		return err
	}
	listener, err := amqp.Listen(s.node, amqp.Config{
		Bind: bind, TLS: server.TLS, Authorize: server.Authorize, Insecure: section.Insecure || s.config.Insecure,
		MaxMessageSize: section.maxMessageSize(), MaxConnections: int(section.MaxConnections), Logger: s.log,
	})
	if err != nil {
		return section.key("bind").errorf("serving AMQP: %w", err)
	}
	running := &runningListener{section.common(), listenerSettings(server), func(next trust.Settings) (int, error) {
		return listener.Reconfigure(amqp.Config{Authorize: next.Authorize, TLS: next.TLS})
	}}
	s.addListener(running, listener.Endpoints(), metrics.AMQP(listener), listener.Close)
	if s.config.Authorize == nil {
		// Nearly every AMQP program declares what it uses.
		s.log.Info("AMQP clients can use only the queues and exchanges that exist: to let them declare, give --admin, or an access rule with the action declare")
	}
	return nil
}
