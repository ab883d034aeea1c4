package security

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
)

// An Authorizer admits a client or refuses it. To admit the client, it returns the user name
// that the client's messages will show. To refuse, it returns an error. It takes the place of
// libzmq's ZAP.
//
// An Authorizer is called during the handshake, for many clients at once, and ctx ends when
// the handshake runs out of time. The error goes into the socket's Refused event. The client
// is told only that it was refused, and stops dialling for good, unless the error is
// [ErrTryLater] or ctx has ended.
type Authorizer func(ctx context.Context, c Client) (user string, err error)

// ErrTryLater refuses a client for now. The client keeps dialling.
var ErrTryLater = errors.New("try again later")

// Client is what is known of a peer that asks to be admitted.
type Client struct {
	// Mechanism is "NULL", "PLAIN" or "CURVE".
	Mechanism string
	// Address is the client's IP address and port, or else the endpoint.
	Address string
	// User and Password are what a PLAIN client claims.
	User     string
	Password string `json:"-"`
	// Key is the key that a CURVE client has proved it holds.
	Key PublicKey
	// Certificates is the client's verified TLS chain, leaf first, if it has one.
	Certificates []*x509.Certificate
}

// Format prints the mechanism and the address, whatever the verb.
func (c Client) Format(f fmt.State, _ rune) {
	fmt.Fprintf(f, "%s client at %s", c.Mechanism, c.Address)
}

// LogValue logs the mechanism and the address.
func (c Client) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// AllowKeys admits the CURVE clients that hold one of keys. The user is the key.
func AllowKeys(keys ...PublicKey) Authorizer {
	names := make(map[PublicKey]string, len(keys))
	for _, k := range keys {
		names[k] = ""
	}
	return AllowNamedKeys(names)
}

// AllowAnyKey admits every CURVE client: the traffic is private, but anyone who
// knows the server's public key can connect. The user is the client's key.
func AllowAnyKey() Authorizer { return anyKey }

func anyKey(_ context.Context, c Client) (string, error) {
	if c.Mechanism != "CURVE" {
		return "", fmt.Errorf("a %s client has no key", c.Mechanism)
	}
	return c.Key.String(), nil
}

// AllowPasswords admits the PLAIN clients that give a user's password. The time that the check
// takes does not reveal how much of a password is right, or whether a user exists.
func AllowPasswords(passwords map[string]string) Authorizer {
	digests := make(map[string][sha256.Size]byte, len(passwords))
	for user, password := range passwords {
		digests[user] = sha256.Sum256([]byte(password))
	}
	return func(_ context.Context, c Client) (string, error) {
		if c.Mechanism != "PLAIN" {
			return "", fmt.Errorf("only PLAIN has the password that is needed, and the client uses %s", c.Mechanism)
		}
		// An unknown user has the digest zero, which no password has.
		want, got := digests[c.User], sha256.Sum256([]byte(c.Password))
		if subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
			return "", errors.New("wrong user or password")
		}
		return c.User, nil
	}
}

// AllowNetworks admits the clients whose IP address is in one of networks. It
// names no user, and checks no password or key: see [AllOf].
func AllowNetworks(networks ...netip.Prefix) Authorizer {
	networks = slices.Clone(networks)
	return func(_ context.Context, c Client) (string, error) {
		addr, err := netip.ParseAddrPort(c.Address)
		ip := addr.Addr().Unmap().WithZone("")
		if err != nil || !slices.ContainsFunc(networks, func(n netip.Prefix) bool { return n.Contains(ip) }) {
			return "", fmt.Errorf("%s is in no allowed network", c.Address)
		}
		return "", nil
	}
}

// AllOf admits the clients that every one of its arguments admits, under the
// first user that any of them names.
func AllOf(first Authorizer, others ...Authorizer) Authorizer {
	all := append([]Authorizer{first}, others...)
	return func(ctx context.Context, c Client) (user string, err error) {
		for _, authorize := range all {
			name, err := authorize(ctx, c)
			if err != nil {
				return "", err
			}
			user = cmp.Or(user, name)
		}
		return user, nil
	}
}
