package interop

import (
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/socket"
)

// Debian's JeroMQ is older than ZMTP 3.0, which keeps it out of libraries.
// Once either side learns the other's version, this fails and it belongs there.
func TestDebiansJeroMQSpeaksZMTP2AndIsRefused(t *testing.T) {
	open := startJeroMQ(t)
	t.Run("greeting", func(t *testing.T) {
		conn, err := net.Dial("tcp", strings.TrimPrefix(open(t, "PUSH", null).bind(anyTCP), "tcp://"))
		require.NoError(t, err)
		defer conn.Close()
		require.NoError(t, conn.SetDeadline(time.Now().Add(patience)))
		greeting := []byte("\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\x03")
		_, err = conn.Write(greeting)
		require.NoError(t, err)
		_, err = io.ReadFull(conn, greeting)
		require.NoError(t, err)
		require.Equal(t, "\x7f\x01", string(greeting[9:]), "revision 1 is ZMTP 2.0")
	})
	for _, s := range []side{binds, connects} {
		t.Run(string(s), func(t *testing.T) {
			skein := openSkein(t, "PULL", socket.Config{})
			s.join(skein, open(t, "PUSH", null), anyTCP)
			require.Equal(t, socket.Refused, skein.handshake().Kind)
		})
	}
}
