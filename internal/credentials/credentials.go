// Package credentials turns security settings, as the command's flags and a configuration
// file give them, into a socket's configuration. It owns the rules on which settings go
// together, and the formats of the files that they name.
//
// Of Skein it imports only socket, transport and schemename.
package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

// Settings are the security settings of one side of a connection. They hold no secret, only
// the names of the files that do.
type Settings struct {
	CurveSecretFile  string
	CurveServers     []security.PublicKey
	CurveServerFiles []string
	CurveAllow       []string

	PlainUsersFile, PlainUser, PlainPasswordFile string

	TLSCert, TLSKey, TLSCA string
	Origins                []string

	// Spell turns a key, such as "tls_ca", into what the user would type.
	Spell func(key string) string
	// Blame wraps err to say where the user gave a setting. The setting's name is as Spell
	// returned it.
	Blame func(setting string, err error) error
	// Warn, if set, is called for a list of keys or users that admits nobody. Without Warn,
	// such a list is an error. A node sets Warn, since a reload may revoke the last entry.
	Warn func(error)
}

func (s *Settings) blame(key string, err error) error {
	if err == nil {
		return nil
	}
	return s.Blame(s.Spell(key), err)
}

func (s *Settings) admitsNobody(key, cause string) error {
	err := s.blame(key, fmt.Errorf("%s, so nobody is admitted", cause))
	if s.Warn == nil {
		return err
	}
	s.Warn(err)
	return nil
}

func (s *Settings) needs(key, other string) error {
	return s.blame(key, fmt.Errorf("needs %s", s.Spell(other)))
}

// Check refuses settings that would be ignored, and so leave a socket more open
// than its user believes. It reads no file.
func (s *Settings) Check() error {
	curve := s.CurveSecretFile != "" || s.IsCurveClient()
	switch {
	case len(s.CurveAllow) > 0 && (s.CurveSecretFile == "" || s.IsCurveClient()):
		return s.blame("curve_allow", fmt.Errorf("is for a server: give %s, and no %s or %s",
			s.Spell("curve_secret_file"), s.Spell("curve_server"), s.Spell("curve_server_file")))
	case s.PlainUser != "" && s.PlainPasswordFile == "":
		return s.needs("plain_user", "plain_password_file")
	case s.PlainUser == "" && s.PlainPasswordFile != "":
		return s.needs("plain_password_file", "plain_user")
	case s.PlainUser != "" && s.PlainUsersFile != "":
		return s.blame("plain_user", fmt.Errorf("is for a client, and %s for a server: give one, not both", s.Spell("plain_users_file")))
	case curve && s.PlainUser != "":
		return s.blame("plain_user", errTwoMechanisms)
	case curve && s.PlainUsersFile != "":
		return s.blame("plain_users_file", errTwoMechanisms)
	case s.TLSCert != "" && s.TLSKey == "":
		return s.needs("tls_cert", "tls_key")
	case s.TLSCert == "" && s.TLSKey != "":
		return s.needs("tls_key", "tls_cert")
	}
	return nil
}

var errTwoMechanisms = errors.New("choose CURVE or PLAIN, not both")

// IsTLS reports whether an endpoint has TLS. It may be an AMQP listener's.
func IsTLS(endpoint string) bool {
	e, err := transport.Parse(endpoint)
	return err == nil && (schemename.UsesTLS(e.Scheme) || e.Scheme == "amqps")
}

// CheckEndpoints refuses TLS settings that none of endpoints would use.
func (s *Settings) CheckEndpoints(endpoints []string) error {
	if !s.HasTLS() || slices.ContainsFunc(endpoints, IsTLS) {
		return nil
	}
	key := "tls_cert"
	if s.TLSCert == "" {
		key = "tls_ca"
	}
	return s.blame(key, errors.New("needs a tls:// or wss:// endpoint"))
}

// IsCurveClient reports whether s names a server's key.
func (s *Settings) IsCurveClient() bool { return len(s.CurveServers)+len(s.CurveServerFiles) > 0 }

// HasMechanism reports whether s chooses CURVE or PLAIN.
func (s *Settings) HasMechanism() bool {
	return s.IsCurveClient() || s.CurveSecretFile+s.PlainUsersFile+s.PlainUser != ""
}

// HasTLS reports whether s has a certificate or authorities.
func (s *Settings) HasTLS() bool { return s.TLSCert != "" || s.TLSCA != "" }

// Apply reads the files that s names into cfg. s must have passed Check. Apply leaves alone
// the fields of cfg that s says nothing about. A CURVE server with no list admits any key.
func (s *Settings) Apply(cfg *socket.Config) (err error) {
	cfg.Origins = slices.Concat(cfg.Origins, s.Origins)
	if s.HasTLS() {
		if cfg.TLS, err = s.tlsConfig(); err != nil {
			return err
		}
	}
	switch {
	case s.CurveSecretFile != "" || s.IsCurveClient():
		return s.applyCurve(cfg)
	case s.PlainUsersFile != "":
		passwords, err := ReadPasswords(s.PlainUsersFile)
		cfg.Security, cfg.Authorize = security.PlainServer{}, security.AllowPasswords(passwords)
		if err == nil && len(passwords) == 0 {
			return s.admitsNobody("plain_users_file", s.PlainUsersFile+" has no user:password lines")
		}
		return s.blame("plain_users_file", err)
	case s.PlainUser != "":
		password, err := ReadPassword(s.PlainPasswordFile)
		cfg.Security = security.PlainClient{User: s.PlainUser, Password: password}
		return s.blame("plain_password_file", err)
	}
	return nil
}

func (s *Settings) applyCurve(cfg *socket.Config) (err error) {
	secret := security.GenerateKey()
	if s.CurveSecretFile != "" {
		if secret, err = security.ReadSecretKey(s.CurveSecretFile); err != nil {
			return s.blame("curve_secret_file", err)
		}
	}
	if s.IsCurveClient() {
		servers := slices.Clone(s.CurveServers)
		for _, path := range s.CurveServerFiles {
			keys, err := security.ReadPublicKeys(path)
			if err != nil {
				return s.blame("curve_server_file", err)
			}
			servers = append(servers, keys...)
		}
		cfg.Security = security.CurveClient{Server: servers[0], Servers: servers[1:], Secret: secret}
		return nil
	}
	cfg.Security = security.CurveServer{Secret: secret}
	if len(s.CurveAllow) == 0 {
		cfg.Authorize = security.AllowAnyKey()
		return nil
	}
	names, err := security.ReadNamedKeys(s.CurveAllow...)
	if err != nil {
		return s.blame("curve_allow", err)
	}
	cfg.Authorize = security.AllowNamedKeys(names)
	if len(names) == 0 {
		return s.admitsNobody("curve_allow", "the list at "+strings.Join(s.CurveAllow, " and ")+" holds no public key")
	}
	return nil
}

func (s *Settings) tlsConfig() (*tls.Config, error) {
	cfg := &tls.Config{}
	if s.TLSCert != "" {
		cert, err := tls.LoadX509KeyPair(s.TLSCert, s.TLSKey)
		if err != nil {
			return nil, s.blame("tls_cert", fmt.Errorf("with %s: %w", s.Spell("tls_key"), err))
		}
		cfg.Certificates = []tls.Certificate{cert}
	}
	if s.TLSCA != "" {
		pem, err := readText(s.TLSCA)
		if err != nil {
			return nil, s.blame("tls_ca", err)
		}
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM([]byte(pem)) {
			return nil, s.blame("tls_ca", fmt.Errorf("%s holds no PEM certificate", s.TLSCA))
		}
		cfg.RootCAs, cfg.ClientCAs, cfg.ClientAuth = pool, pool, tls.RequireAndVerifyClientCert
	}
	return cfg, nil
}
