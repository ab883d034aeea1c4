package main

import (
	"fmt"

	"github.com/skeinmq/skein/internal/keyname"
	"github.com/skeinmq/skein/socket/security"
)

type keygenCommand struct {
	Name *string `placeholder:"NAME" help:"Write this name after the public key. A server that lists that line knows the key's holder by the name."`
}

// Help follows the summary in --help.
func (*keygenCommand) Help() string {
	return `Prints a "public" and a "secret" line, each with a key in Z85. Saved as it is, the output is a file for --curve-secret-file. Give others only the public line.

Examples:

	(umask 077; skein keygen > server.key)
	key=$(awk '$1 == "public" {print $2}' server.key)
	skein reply --bind 'tcp://*:5555' --echo --curve-secret-file server.key
	skein request --connect tcp://server:5555 --curve-server "$key" hello

	(umask 077; skein keygen --name ann > ann.key)
	grep '^public' ann.key > clients/ann.pub`
}

// Validate refuses a name that no key file may hold.
func (c *keygenCommand) Validate() error {
	if c.Name == nil {
		return nil
	}
	return inFlag("name", keyname.Check(cleanName(*c.Name)))
}

// Run prints a new key pair.
func (c *keygenCommand) Run(std *streams) error {
	secret := security.GenerateKey()
	public := secret.Public().String()
	if c.Name != nil {
		public += " " + cleanName(*c.Name)
	}
	_, err := fmt.Fprintf(std.out, "public %s\nsecret %s\n", public, secret.Z85())
	return err
}
