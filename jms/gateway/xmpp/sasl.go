package xmpp

import (
	"github.com/xdg-go/stringprep"
	"mellium.im/sasl"
	"mellium.im/xmpp"
)

// authentication offers SCRAM and PLAIN. SCRAM hashes the password as SASLprep leaves
// it (RFC 5802). PLAIN sends it as given, since preparing it is then up to the server.
func authentication(password string) xmpp.StreamFeature {
	plain := sasl.Plain
	plain.Start = func(n *sasl.Negotiator) (more bool, response []byte, cache any, err error) {
		return sasl.Plain.Start(sasl.NewClient(sasl.Plain, sasl.Credentials(func() (_, _, _ []byte) {
			user, _, identity := n.Credentials()
			return user, []byte(password), identity
		})))
	}
	return xmpp.SASL("", saslPrep(password), sasl.ScramSha256, sasl.ScramSha1, plain)
}

// saslPrep maps and normalizes a password as in RFC 4013. Which characters to
// prohibit is left to the server: Prosody allows those that came after Unicode 3.2.
func saslPrep(password string) string {
	lenient := stringprep.Profile{Mappings: stringprep.SASLprep.Mappings, Normalize: true}
	prepared, _ := lenient.Prepare(password) // it fails only on what it prohibits
	return prepared
}
