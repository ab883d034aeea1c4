package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// securityFlags are the same on every command that opens a socket. Secrets
// come only from files, since any user can read a command line.
type securityFlags struct {
	CurveSecretFile string    `group:"Security" placeholder:"FILE" help:"This side's CURVE key, as keygen prints it. Without --curve-server, this side is the server."`
	CurveServer     serverKey `group:"Security" placeholder:"KEY" help:"Be a CURVE client of the server with this public key; with a fresh key unless given one."`
	CurveAllow      []string  `group:"Security" placeholder:"PATH" sep:"none" help:"Admit only the public keys in this file or directory. May repeat."`

	PlainUsersFile    string `group:"Security" placeholder:"FILE" help:"Be a PLAIN server, and admit the user:password lines of this file."`
	PlainUser         string `group:"Security" placeholder:"NAME" help:"Be a PLAIN client with this name."`
	PlainPasswordFile string `group:"Security" placeholder:"FILE" help:"The file that holds that user's password."`

	TLSCert string   `group:"Security" name:"tls-cert" placeholder:"FILE" help:"This side's PEM certificate, for tls:// and wss://."`
	TLSKey  string   `group:"Security" name:"tls-key" placeholder:"FILE" help:"That certificate's PEM key."`
	TLSCA   string   `group:"Security" name:"tls-ca" placeholder:"FILE" help:"Trust only these PEM authorities. A side that binds then requires client certificates."`
	Origin  []string `group:"Security" placeholder:"HOST" sep:"none" help:"Admit web pages from this host, such as *.example.com, to ws:// and wss://. May repeat."`
}

// serverKey is the value of --curve-server.
type serverKey struct {
	key   security.PublicKey
	given bool
}

// Decode takes the next argument whatever it looks like: a Z85 key may start
// with a hyphen.
func (k *serverKey) Decode(ctx *kong.DecodeContext) (err error) {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("give the server's public key")
	}
	k.key, err = security.ParsePublicKey(strings.TrimSpace(token.String()))
	k.given = true
	return err
}

// check refuses flags that would be ignored, and so leave a socket more open
// than its user believes. An empty value is most often an unset variable.
func (f *securityFlags) check(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if flag := step.Flag; flag != nil && flag.Group != nil && flag.Group.Key == "Security" && flag.Target.IsZero() {
			return fmt.Errorf("--%s cannot be empty", flag.Name)
		}
	}
	curve := f.CurveSecretFile != "" || f.CurveServer.given
	switch {
	case len(f.CurveAllow) > 0 && (f.CurveSecretFile == "" || f.CurveServer.given):
		return errors.New("--curve-allow is for a server: give --curve-secret-file, and no --curve-server")
	case (f.PlainUser == "") != (f.PlainPasswordFile == ""):
		return errors.New("--plain-user and --plain-password-file need each other")
	case f.PlainUser != "" && f.PlainUsersFile != "":
		return errors.New("give --plain-user for a client or --plain-users-file for a server, not both")
	case curve && (f.PlainUser != "" || f.PlainUsersFile != ""):
		return errors.New("choose CURVE or PLAIN, not both")
	case (f.TLSCert == "") != (f.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key need each other")
	}
	return nil
}

// serves reports whether a flag is given that only a listener can use.
func (f *securityFlags) serves() bool {
	return len(f.CurveAllow)+len(f.Origin) > 0 || f.PlainUsersFile != ""
}

// apply reads the files into cfg, for a socket with these endpoints.
func (f *securityFlags) apply(cfg *socket.Config, std *streams, endpoints []string) (err error) {
	cfg.Origins = f.Origin
	if cfg.TLS, err = f.tlsConfig(endpoints); err != nil {
		return err
	}
	switch {
	case f.CurveSecretFile != "" || f.CurveServer.given:
		return f.applyCurve(cfg, std)
	case f.PlainUsersFile != "":
		passwords, err := readPasswords(f.PlainUsersFile)
		if err != nil {
			return fmt.Errorf("--plain-users-file: %w", err)
		}
		cfg.Security, cfg.Authorize = security.PlainServer{}, security.AllowPasswords(passwords)
	case f.PlainUser != "":
		text, err := readText(f.PlainPasswordFile)
		if err != nil {
			return fmt.Errorf("--plain-password-file: %w", err)
		}
		password := strings.Trim(text, "\r\n")
		if password == "" || strings.Contains(password, "\n") {
			return fmt.Errorf("--plain-password-file: %s must hold one line, the password", f.PlainPasswordFile)
		}
		cfg.Security = security.PlainClient{User: f.PlainUser, Password: password}
	}
	return nil
}

func (f *securityFlags) applyCurve(cfg *socket.Config, std *streams) (err error) {
	secret := security.GenerateKey()
	if f.CurveSecretFile != "" {
		if secret, err = security.ReadSecretKey(f.CurveSecretFile); err != nil {
			return fmt.Errorf("--curve-secret-file: %w", err)
		}
	}
	if f.CurveServer.given {
		cfg.Security = security.CurveClient{Server: f.CurveServer.key, Secret: secret}
		return nil
	}
	cfg.Security = security.CurveServer{Secret: secret}
	if len(f.CurveAllow) == 0 {
		std.note("admitting any CURVE client key: list keys with --curve-allow")
		cfg.Authorize = security.AllowAnyKey()
		return nil
	}
	var allowed []security.PublicKey
	for _, path := range f.CurveAllow {
		keys, err := security.ReadPublicKeys(path)
		if err != nil {
			return fmt.Errorf("--curve-allow: %w", err)
		}
		allowed = append(allowed, keys...)
	}
	cfg.Authorize = security.AllowKeys(allowed...)
	return nil
}

func (f *securityFlags) tlsConfig(endpoints []string) (*tls.Config, error) {
	used := false
	for _, endpoint := range endpoints {
		scheme, _, _ := strings.Cut(keyword([]byte(endpoint)), "://")
		used = used || scheme == "tls" || scheme == "wss"
	}
	if !used {
		if f.TLSCert != "" || f.TLSCA != "" {
			return nil, errors.New("the --tls flags need a tls:// or wss:// endpoint")
		}
		return nil, nil
	}
	cfg := &tls.Config{}
	if f.TLSCert != "" {
		cert, err := tls.LoadX509KeyPair(f.TLSCert, f.TLSKey)
		if err != nil {
			return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{cert}
	}
	if f.TLSCA != "" {
		pem, err := readText(f.TLSCA)
		if err != nil {
			return nil, fmt.Errorf("--tls-ca: %w", err)
		}
		pool := x509.NewCertPool()
		if !pool.AppendCertsFromPEM([]byte(pem)) {
			return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", f.TLSCA)
		}
		cfg.RootCAs, cfg.ClientCAs, cfg.ClientAuth = pool, pool, tls.RequireAndVerifyClientCert
	}
	return cfg, nil
}

func readPasswords(path string) (map[string]string, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	passwords, err := parsePasswords(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return passwords, nil
}

// parsePasswords quotes nothing in its errors: any part of a bad line may be
// a password.
func parsePasswords(text string) (map[string]string, error) {
	passwords := make(map[string]string)
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		user, password, _ := strings.Cut(line, ":")
		user, password = strings.TrimSpace(user), strings.TrimSpace(password)
		if user == "" || password == "" {
			return nil, fmt.Errorf("line %d: write user:password", i+1)
		}
		if _, repeated := passwords[user]; repeated {
			return nil, fmt.Errorf("line %d repeats a user", i+1)
		}
		passwords[user] = password
	}
	if len(passwords) == 0 {
		return nil, errors.New("no user:password lines")
	}
	return passwords, nil
}

func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("%s is not UTF-8 text", path)
	}
	return strings.TrimPrefix(string(data), byteOrderMark), err
}
