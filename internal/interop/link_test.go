package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// A library is another implementation of ZMTP. It is tested with each of its
// roles over each of its transports.
type library struct {
	name       string
	start      func(*testing.T) opener
	transports []string
	roles      []role

	serverBinds        bool // its socket that binds is always the security mechanism's server
	hidesSubscriptions bool // its XPUB does not report subscriptions
	onlySubscribes     bool // its XSUB sends nothing but subscriptions
	splitsAtLastEmpty  bool // its REP ends the envelope at the last empty frame, not the first
}

var libraries = []library{
	{name: "libzmq", start: startLibzmq, transports: []string{"tcp", "ipc", "ws"}, roles: roles},
	{
		name: "go-zeromq", start: startGoZeroMQ,
		transports: []string{"tcp", "ipc"}, roles: []role{null, plainClient, plainServer},
		serverBinds: true, hidesSubscriptions: true, splitsAtLastEmpty: true,
	},
	{name: "JeroMQ", start: startJeroMQ, transports: []string{"tcp"}, roles: []role{null}, onlySubscribes: true},
}

// A side is what Skein does to make a link.
type side string

const (
	binds    side = "binds"
	connects side = "connects"
)

// sides returns the sides that Skein can take with lib, when Skein has the role r.
func (lib library) sides(r role) []side {
	switch {
	case !slices.Contains(lib.roles, r.opposite()):
		return nil
	case r == null || !lib.serverBinds:
		return []side{binds, connects}
	case r == plainServer || r == curveServer:
		return []side{binds}
	}
	return []side{connects}
}

func (s side) join(skein, other peer, endpoint string) {
	if s == binds {
		other.connect(skein.bind(endpoint))
	} else {
		skein.connect(other.bind(endpoint))
	}
}

// freeEndpoint returns an endpoint to bind.
func freeEndpoint(t *testing.T, transport string) string {
	switch transport {
	case "ipc":
		dir, err := os.MkdirTemp("", "skein") //nolint:usetesting // TempDir's path is too long for a socket
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, os.RemoveAll(dir)) })
		return "ipc://" + filepath.Join(dir, "socket")
	case "ws":
		return "ws://127.0.0.1:*/skein"
	}
	return anyTCP
}

// A link is a Skein socket that has finished its handshake with a socket of a library.
type link struct {
	lib    library
	skein  *skeinPeer
	other  peer
	script script
}

// A pairing names the socket types of a link.
type pairing struct{ skein, other string }

// eachLink runs test for every library, transport, role, pairing and side. Outside CI it
// uses only each library's first transport.
func eachLink(t *testing.T, pairings []pairing, test func(*testing.T, pairing, link)) {
	for _, lib := range libraries {
		t.Run(lib.name, func(t *testing.T) {
			open := lib.start(t)
			for _, transport := range lib.transports[:testenv.Rounds(1, len(lib.transports))] {
				for _, r := range roles {
					for _, p := range pairings {
						for _, s := range lib.sides(r) {
							t.Run(fmt.Sprintf("%s/%s/%s %s to %s", transport, r, p.skein, s, p.other), func(t *testing.T) {
								endpoint := freeEndpoint(t, transport)
								skein, other := openSkein(t, p.skein, r.config(valid)), open(t, p.other, r.opposite())
								s.join(skein, other, endpoint)
								skein.waitPeer()
								test(t, p, link{lib, skein, other, scriptFor(transport, r, p)})
							})
						}
					}
				}
			}
		})
	}
}

// scriptFor decides which links carry the huge frames, which take most of the time. DEALER
// and ROUTER exchange them over every transport and in every role. In CI, every other pairing
// exchanges them too, over plain TCP.
func scriptFor(transport string, r role, p pairing) script {
	if p == (pairing{"DEALER", "ROUTER"}) || testenv.InCI() && transport == "tcp" && r == null {
		return longScript
	}
	return shortScript
}
