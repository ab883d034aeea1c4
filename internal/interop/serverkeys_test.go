package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// Skein connects, since a libzmq server that dials gives up after one wrong key.
func TestAClientWithSeveralKeysFindsLibzmqs(t *testing.T) {
	libzmq := startLibzmqProcess(t)
	join := func(t *testing.T, last security.PublicKey) (*skeinPeer, peer) {
		keys := []security.PublicKey{security.GenerateKey().Public(), security.GenerateKey().Public(), last}
		skein := openSkein(t, "PULL", socket.Config{Security: security.CurveClient{Servers: keys, Secret: valid.client}})
		other := libzmq.open(t, "PUSH")
		other.secure(curveServer, valid)
		connects.join(skein, other, anyTCP)
		return skein, other
	}
	t.Run("one is right", func(t *testing.T) {
		skein, other := join(t, valid.server.Public())
		skein.waitPeer()
		oneWay(t, shortScript, end{peer: other}, end{peer: skein})
	})
	t.Run("none is right", func(t *testing.T) {
		skein, _ := join(t, security.GenerateKey().Public())
		assert.ErrorContains(t, skein.handshake().Err, "none of the 3 keys")
	})
}
