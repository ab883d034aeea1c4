package config

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/jms/gateway/stomp"
	"github.com/skeinmq/skein/metrics"
	"github.com/skeinmq/skein/socket/security"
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

func (s *stompSection) settings() *credentials.Settings {
	return (&securitySection{
		place: s.place, PlainUsersFile: s.PlainUsersFile, TLSCert: s.TLSCert, TLSKey: s.TLSKey, TLSCA: s.TLSCA, Origins: s.Origins,
	}).settings()
}

func (s *stompSection) check() error {
	errs := []error{s.settings().Check(), s.settings().CheckEndpoints(s.Bind), distinct(s.key("bind"), s.Bind)}
	for i, endpoint := range s.Bind {
		errs = append(errs, s.key("bind").item(i).wrap(stomp.Config{Bind: []string{endpoint}}.Check()))
	}
	for key, alone := range map[string]stomp.Config{"origins": {Origins: s.Origins}, "max_frame_size": {MaxFrameSize: int(s.MaxFrameSize)}} {
		alone.Bind = []string{"localhost:0"}
		errs = append(errs, s.key(key).wrap(alone.Check()))
	}
	return errors.Join(errs...)
}

func startStomp(s *Service, f *File, o *Options) error {
	section, bind := f.doc.Stomp, f.Plan(*o).Stomp
	if len(bind) == 0 {
		return nil
	} else if section == nil {
		section = new(stompSection)
	}
	// What the section leaves unsaid is as for the node's own endpoints.
	server := s.config.Server
	guarded := server.Security != nil || server.Authorize != nil || certifies(server.TLS)
	if _, curve := server.Security.(security.CurveServer); curve {
		server.Authorize = nil
	}
	if err := section.settings().Apply(&server); err != nil {
		return err
	}
	certified := certifies(server.TLS) && !slices.ContainsFunc(bind, func(endpoint string) bool { return !credentials.IsTLS(endpoint) })
	if guarded && server.Authorize == nil && !certified && !section.Insecure {
		return section.errorf("the node checks its peers in a way that STOMP clients cannot pass, or would pass by: give plain_users_file in [stomp], or insecure")
	}
	listener, err := stomp.Listen(s.node, stomp.Config{
		Bind: bind, TLS: server.TLS, Authorize: server.Authorize, Origins: server.Origins, Insecure: section.Insecure || s.config.Insecure,
		MaxFrameSize: int(section.MaxFrameSize), MaxConnections: int(section.MaxConnections), Logger: s.log,
	})
	if err != nil {
		return section.key("bind").errorf("serving STOMP: %w", err)
	}
	s.addresses["stomp"] = strings.ReplaceAll(strings.Join(listener.Endpoints(), " "), "tcp://", "")
	s.collectors = append(s.collectors, metrics.Stomp(listener))
	s.onClose(listener.Close)
	return nil
}

func certifies(cfg *tls.Config) bool {
	return cfg != nil && cfg.ClientAuth == tls.RequireAndVerifyClientCert
}
