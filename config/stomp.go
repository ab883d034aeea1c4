package config

import (
	"cmp"
	"errors"

	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/jms/gateway/stomp"
	"github.com/skeinmq/skein/metrics"
)

type stompSection struct {
	place
	Bind           []string `toml:"bind,required"`
	PlainUsersFile filePath `toml:"plain_users_file"`
	TLSCert        filePath `toml:"tls_cert"`
	TLSKey         filePath `toml:"tls_key"`
	TLSCA          filePath `toml:"tls_ca"`
	Origins        []string `toml:"origins,empty"`
	Insecure       bool     `toml:"insecure"`
	MaxFrameSize   size     `toml:"max_frame_size"`
	MaxConnections count    `toml:"max_connections"`
}

func (s *stompSection) common() *listenerSection {
	return &listenerSection{name: "stomp", insecure: s.Insecure, securitySection: securitySection{
		place: s.place, PlainUsersFile: s.PlainUsersFile, TLSCert: s.TLSCert, TLSKey: s.TLSKey, TLSCA: s.TLSCA, Origins: s.Origins,
	}}
}

func (s *stompSection) check() error {
	errs := []error{s.common().checkBind(s.Bind, func(endpoint string) error { return stomp.Config{Bind: []string{endpoint}}.Check() })}
	for key, alone := range map[string]stomp.Config{"origins": {Origins: s.Origins}, "max_frame_size": {MaxFrameSize: int(s.MaxFrameSize)}} {
		alone.Bind = []string{"localhost:0"}
		errs = append(errs, s.key(key).wrap(alone.Check()))
	}
	return errors.Join(errs...)
}

func (f *File) stompSection() *stompSection { return cmp.Or(f.doc.Stomp, new(stompSection)) }

func startStomp(s *Service, f *File, o *Options) error {
	section, bind := f.stompSection(), f.Plan(*o).Stomp
	if len(bind) == 0 {
		return nil
	}
	server, err := section.common().secure(s.config.Server, bind, s.logWarning)
	if err != nil {
		return err
	}
	listener, err := stomp.Listen(s.node, stomp.Config{
		Bind: bind, TLS: server.TLS, Authorize: server.Authorize, Origins: server.Origins, Insecure: section.Insecure || s.config.Insecure,
		MaxFrameSize: int(section.MaxFrameSize), MaxConnections: int(section.MaxConnections), Logger: s.log,
	})
	if err != nil {
		return section.key("bind").errorf("serving STOMP: %w", err)
	}
	running := &runningListener{section.common(), listenerSettings(server), func(next trust.Settings) (int, error) {
		return listener.Reconfigure(stomp.Config{Authorize: next.Authorize, TLS: next.TLS})
	}}
	s.addListener(running, listener.Endpoints(), metrics.Stomp(listener), listener.Close)
	return nil
}
