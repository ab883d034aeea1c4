package main

import (
	"fmt"

	"github.com/skeinmq/skein/socket/security"
)

type keygenCommand struct{}

// Help follows the summary in --help.
func (*keygenCommand) Help() string {
	return `Prints a "public" and a "secret" line, each with a key in Z85. Saved as it is, the output is a file for --curve-secret-file. Give others only the public line.

Examples:

	(umask 077; skein keygen > server.key)
	key=$(awk '$1 == "public" {print $2}' server.key)
	skein reply --bind 'tcp://*:5555' --echo --curve-secret-file server.key
	skein request --connect tcp://server:5555 --curve-server "$key" hello`
}

// Run prints a new key pair.
func (*keygenCommand) Run(std *streams) error {
	secret := security.GenerateKey()
	_, err := fmt.Fprintf(std.out, "public %s\nsecret %s\n", secret.Public(), secret.Z85())
	return err
}
