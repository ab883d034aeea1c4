package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/skeinmq/skein/config"
)

// hangups gets SIGHUP, once main has called catchHangups. Signals that come while a node
// starts or reloads lead to one more reload, which reads the files as they are then.
var hangups chan os.Signal

// catchHangups keeps SIGHUP from ending the process, if that is to be a node. It does not
// wait for the command line to be parsed, since the signal may come at any time.
//
// It also ignores SIGPIPE, so that a node outlives the reader of its log. A closed terminal
// sends SIGHUP to both, which ends the reader, and the reload's first line in the log would
// then kill the node.
func catchHangups(args []string) {
	if len(args) > 0 && args[0] == "node" {
		hangups = make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		signal.Ignore(syscall.SIGPIPE)
	}
}

// serve reloads at each hangup, until ctx ends or a part of the node stops by itself.
func serve(ctx context.Context, service *config.Service) error {
	for {
		select {
		case <-hangups:
			_, _ = service.Reload(ctx) // it logs the outcome
		case <-service.Done():
			return service.Err()
		case <-ctx.Done():
			if err := service.Close(); err != nil {
				return &stopError{err}
			}
			return nil
		}
	}
}

// keyFiles returns the files that the security flags name, by flag.
func (c *nodeCommand) keyFiles() map[string]config.KeyFiles {
	s, files := &c.Security, map[string]config.KeyFiles{}
	for flag, path := range map[string]string{
		"--curve-secret-file": s.CurveSecretFile, "--plain-password-file": s.PlainPasswordFile,
		"--tls-cert": s.TLSCert, "--tls-key": s.TLSKey, "--tls-ca": s.TLSCA,
	} {
		if path != "" {
			files[flag] = config.KeyFiles{Paths: []string{path}}
		}
	}
	if s.PlainUsersFile != "" {
		files["--plain-users-file"] = config.KeyFiles{Kind: config.PlainUsers, Paths: []string{s.PlainUsersFile}}
	}
	files["--curve-allow"] = config.KeyFiles{Kind: config.CurveAllow, Paths: s.CurveAllow}
	files["--curve-server-file"] = config.KeyFiles{Kind: config.CurveServers, Paths: s.CurveServerFile}
	return files
}
