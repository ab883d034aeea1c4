// Package security says how a socket proves who it is and whom it admits: the PLAIN and CURVE
// mechanisms of ZeroMQ, their keys and key files, and authorization. Set them as Security and
// Authorize in socket.Config.
//
// No type here shows a password or a secret key when it is printed, logged or encoded as JSON,
// except that fmt shows a password that it reaches through an unexported field.
//
// Of Skein it imports only the internal package keyname.
package security

import (
	"errors"
	"fmt"
	"log/slog"
)

// A Mechanism is one side of a ZeroMQ security mechanism: [PlainClient],
// [PlainServer], [CurveClient] or [CurveServer]. The side has nothing to do with
// who binds. Nil is the NULL mechanism, which neither proves nor hides anything.
type Mechanism interface{ mechanism() }

// PlainClient logs in with a name and a password of up to 255 bytes each. PLAIN encrypts
// nothing, not even the password: use it over tls or wss, or on a network that you trust. A
// PlainClient that binds sends its password to whoever connects.
type PlainClient struct {
	User     string
	Password string `json:"-"`
}

// PlainServer takes a name and a password from each client, for the socket's
// [Authorizer] to judge.
type PlainServer struct{}

// CurveClient encrypts its traffic, and talks only to a server that holds the key Server or
// one of the keys Servers. Either field may be left out.
//
// CURVE lets a connection try only one server key. So a client with several keys connects once
// for each, with no pause, until one works. It starts with the key that last worked at that
// endpoint, and reports a refusal only when all the keys have failed.
type CurveClient struct {
	Server  PublicKey
	Secret  SecretKey
	Servers []PublicKey `json:",omitempty"`
}

// ErrWrongServerKey is in a Refused event when a CURVE client has tried a key that is not the
// server's. The client gets the event once all its keys have failed, and dials again. The
// server gets the event for each wrong key, even if the client's next key is right.
var ErrWrongServerKey = errors.New("wrong server key")

// CurveServer encrypts its traffic, and has each client prove that it holds a
// key, for the socket's [Authorizer] to judge.
type CurveServer struct{ Secret SecretKey }

func (PlainClient) mechanism() {}
func (PlainServer) mechanism() {}
func (CurveClient) mechanism() {}
func (CurveServer) mechanism() {}

// Format prints the user and not the password, whatever the verb.
func (c PlainClient) Format(f fmt.State, _ rune) { fmt.Fprintf(f, "PLAIN user %q", c.User) }

// LogValue logs the user and not the password.
func (c PlainClient) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }
