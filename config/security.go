package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// A securitySection has the security settings of one side of a node, or of a socket.
type securitySection struct {
	place
	CurveSecretFile   filePath    `toml:"curve_secret_file"`
	CurveServer       []publicKey `toml:"curve_server"`
	CurveServerFile   []filePath  `toml:"curve_server_file"`
	CurveAllow        []filePath  `toml:"curve_allow"`
	CurveAllowAny     bool        `toml:"curve_allow_any"`
	PlainUsersFile    filePath    `toml:"plain_users_file"`
	PlainUser         string      `toml:"plain_user"`
	PlainPasswordFile filePath    `toml:"plain_password_file"`
	TLSCert           filePath    `toml:"tls_cert"`
	TLSKey            filePath    `toml:"tls_key"`
	TLSCA             filePath    `toml:"tls_ca"`
	Origins           []string    `toml:"origins,empty"`
}

type publicKey string

func (k *publicKey) UnmarshalText(text []byte) error {
	*k = publicKey(text)
	if _, err := security.ParsePublicKey(string(text)); err != nil {
		return fmt.Errorf("%w; for a file or a directory, give curve_server_file", err)
	}
	return nil
}

func (s *securitySection) settings() *credentials.Settings {
	out := &credentials.Settings{
		CurveSecretFile: string(s.CurveSecretFile), CurveServerFiles: texts(s.CurveServerFile), CurveAllow: texts(s.CurveAllow),
		PlainUsersFile: string(s.PlainUsersFile), PlainUser: s.PlainUser, PlainPasswordFile: string(s.PlainPasswordFile),
		TLSCert: string(s.TLSCert), TLSKey: string(s.TLSKey), TLSCA: string(s.TLSCA), Origins: s.Origins,
		Spell: strings.Clone,
		Blame: func(key string, err error) error { return s.key(key).wrap(err) },
	}
	for _, text := range s.CurveServer {
		if key, err := security.ParsePublicKey(string(text)); err == nil {
			out.CurveServers = append(out.CurveServers, key)
		}
	}
	return out
}

// applyToNode reads the section's files into one side of a node, or into a listener's settings.
func (s *securitySection) applyToNode(cfg *socket.Config, warn func(error)) error {
	settings := s.settings()
	settings.Warn = warn
	return settings.Apply(cfg)
}

func (s *securitySection) check() error {
	if s.CurveAllowAny && (!s.isCurveServer() || len(s.CurveAllow) > 0) {
		return s.key("curve_allow_any").errorf("needs curve_secret_file, with no curve_server and no curve_allow")
	}
	return s.settings().Check()
}

func (s *securitySection) isCurveServer() bool { return s.CurveSecretFile != "" && !s.isCurveClient() }
func (s *securitySection) isCurveClient() bool { return len(s.CurveServer)+len(s.CurveServerFile) > 0 }

// checkAdmits refuses a CURVE server that does not say whom it admits.
func (s *securitySection) checkAdmits() error {
	if s.isCurveServer() && len(s.CurveAllow) == 0 && !s.CurveAllowAny {
		return s.key("curve_secret_file").errorf("a server needs curve_allow, or curve_allow_any = true; a client needs curve_server")
	}
	return nil
}

func (d *document) checkSides() error {
	errs := []error{d.Server.checkAdmits()}
	for _, key := range []string{"curve_server", "curve_server_file", "plain_user"} {
		if d.Server.has(key) {
			errs = append(errs, d.Server.key(key).errorf("is for dialling: move it to [client]"))
		}
	}
	for _, key := range []string{"curve_allow", "curve_allow_any", "plain_users_file", "origins"} {
		if d.Client.has(key) {
			errs = append(errs, d.Client.key(key).errorf("is for listening: move it to [server]"))
		}
	}
	if c := &d.Client; c.CurveSecretFile != "" && !c.isCurveClient() {
		errs = append(errs, c.key("curve_secret_file").errorf("needs curve_server, the public keys of the nodes to dial, or curve_server_file"))
	}
	return errors.Join(errs...)
}

// clash refuses security that both the file and a program set. To choose one would be
// unsafe, since the other may be stricter.
func (s *securitySection) clash(base *socket.Config) error {
	switch own := s.settings(); {
	case own.HasMechanism() && (base.Security != nil || base.Authorize != nil):
		return s.errorf("a flag or the program also says who is admitted: keep one of the two")
	case own.HasTLS() && base.TLS != nil:
		return s.errorf("a flag or the program also sets up TLS: keep one of the two")
	}
	return nil
}
