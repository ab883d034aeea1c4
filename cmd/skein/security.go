package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/credentials"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// dialFlags are the security flags of a command that never listens. Secrets come only from
// files, since any user of the machine can read a command line.
type dialFlags struct {
	CurveSecretFile string     `group:"Security" placeholder:"FILE" help:"This side's CURVE key, as keygen prints it."`
	CurveServer     serverKeys `group:"Security" placeholder:"KEY" help:"Be a CURVE client of the server with this public key; with a fresh key unless given one. May repeat, to trust several keys."`
	CurveServerFile []string   `group:"Security" placeholder:"PATH" sep:"none" help:"The same for every public key in this file or directory. May repeat."`

	PlainUser         string `group:"Security" placeholder:"NAME" help:"Be a PLAIN client with this name."`
	PlainPasswordFile string `group:"Security" placeholder:"FILE" help:"The file that holds that user's password."`

	TLSCert string `group:"Security" name:"tls-cert" placeholder:"FILE" help:"This side's PEM certificate, for tls:// and wss://."`
	TLSKey  string `group:"Security" name:"tls-key" placeholder:"FILE" help:"That certificate's PEM key."`
	TLSCA   string `group:"Security" name:"tls-ca" placeholder:"FILE" help:"Trust only these PEM authorities. A side that binds then requires client certificates."`
}

// securityFlags are for the commands that can also listen.
type securityFlags struct {
	dialFlags

	CurveAllow     []string `group:"Security" placeholder:"PATH" sep:"none" help:"Admit only the public keys in this file or directory, as a CURVE server: a side with a key and no --curve-server. May repeat."`
	PlainUsersFile string   `group:"Security" placeholder:"FILE" help:"Be a PLAIN server, and admit the user:password lines of this file."`
	Origin         []string `group:"Security" placeholder:"HOST" sep:"none" help:"Admit web pages from this host, such as *.example.com, to ws:// and wss://. May repeat."`
}

// serverKeys are the values of --curve-server.
type serverKeys struct{ keys []security.PublicKey }

// Decode takes the next argument whatever it looks like: a Z85 key may start
// with a hyphen. Z85 has no comma or space, so either may part several keys.
func (k *serverKeys) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	texts := strings.Fields(strings.ReplaceAll(token.String(), ",", " "))
	if token.IsEOL() || len(texts) == 0 {
		return errors.New("give the server's public key")
	}
	for _, text := range texts {
		key, err := security.ParsePublicKey(text)
		if err != nil {
			return fmt.Errorf("%w; for a file or a directory, give --curve-server-file", err)
		}
		k.keys = append(k.keys, key)
	}
	return nil
}

func (f *dialFlags) isCurveClient() bool { return len(f.CurveServer.keys)+len(f.CurveServerFile) > 0 }

// check refuses flags that would be ignored, and so leave a socket more open
// than its user believes. An empty value is most often an unset variable.
func (f *securityFlags) check(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		if flag := step.Flag; flag != nil && isSecurityFlag(flag) && flag.Target.IsZero() {
			return fmt.Errorf("--%s cannot be empty", flag.Name)
		}
	}
	if slices.Contains(f.CurveServerFile, "") {
		return errors.New("--curve-server-file cannot be empty")
	}
	return f.settings().Check()
}

func isSecurityFlag(flag *kong.Flag) bool { return flag.Group != nil && flag.Group.Key == "Security" }

// serves reports whether a flag is given that only a listener can use.
func (f *securityFlags) serves() bool {
	return len(f.CurveAllow)+len(f.Origin) > 0 || f.PlainUsersFile != ""
}

// apply reads the files into cfg, for a socket with these endpoints.
func (f *securityFlags) apply(cfg *socket.Config, std *streams, endpoints []string) error {
	return f.applySettings(f.settings(), cfg, std, endpoints)
}

// applyToNode is apply for a node's server, whose lists may admit nobody.
func (f *securityFlags) applyToNode(cfg *socket.Config, std *streams, endpoints []string) error {
	s := f.settings()
	s.Warn = func(err error) { std.warn(err) }
	return f.applySettings(s, cfg, std, endpoints)
}

func (f *securityFlags) applySettings(s *credentials.Settings, cfg *socket.Config, std *streams, endpoints []string) error {
	if err := s.CheckEndpoints(endpoints); err != nil {
		return err
	}
	if err := s.Apply(cfg); err != nil {
		return err
	}
	if f.CurveSecretFile != "" && !f.isCurveClient() && len(f.CurveAllow) == 0 {
		std.note("admitting any CURVE client key: list keys with --curve-allow")
	}
	return nil
}

func (f *securityFlags) settings() *credentials.Settings {
	return &credentials.Settings{
		CurveServers: f.CurveServer.keys, CurveServerFiles: f.CurveServerFile,
		CurveSecretFile: f.CurveSecretFile, CurveAllow: f.CurveAllow,
		PlainUsersFile: f.PlainUsersFile, PlainUser: f.PlainUser, PlainPasswordFile: f.PlainPasswordFile,
		TLSCert: f.TLSCert, TLSKey: f.TLSKey, TLSCA: f.TLSCA, Origins: f.Origin,
		Spell: func(key string) string { return "--" + strings.ReplaceAll(key, "_", "-") },
		Blame: func(flag string, err error) error { return fmt.Errorf("%s: %w", flag, err) },
	}
}
