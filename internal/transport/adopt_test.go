package transport

import (
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestUsersBareConnectionsStayBare(t *testing.T) {
	dialled, accepted := adoptedRig(t, nil).connect(t)
	assert.IsType(t, new(net.TCPConn), dialled)
	assert.IsType(t, new(net.TCPConn), accepted)
}

func TestUsersDialerServesEverySchemeButInproc(t *testing.T) {
	for name, want := range map[string]string{"tcp": "tcp", "tls": "tcp", "ws": "tcp", "wss": "tcp", "ipc": "unix", "inproc": ""} {
		r := rigs[name](t)
		var got string
		r.client.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			got = network
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		r.connect(t)
		assert.Equal(t, want, got, name)
	}
}

func TestUsersDialerCannotBeGivenASource(t *testing.T) {
	r := adoptedRig(t, nil)
	r.at.Source = "127.0.0.1:*"
	_, err := Dial(t.Context(), r.at, r.client)
	assert.ErrorContains(t, err, "source address")
}

func TestConnectionWithoutHalfCloseEndsOnceThePeerIsQuiet(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		near, far := net.Pipe()
		c := adapt(near)
		require.NoError(t, c.CloseWrite())
		_, err := c.Write([]byte("x"))
		assert.Error(t, err)

		peer := start(func() ([]byte, error) {
			for range 5 {
				_, _ = far.Write([]byte("x"))
				time.Sleep(quietTime / 2)
			}
			return io.ReadAll(far)
		})
		time.Sleep(3 * quietTime) // does not count, as nobody reads
		got, err := io.ReadAll(c)
		require.NoError(t, err)
		assert.Equal(t, "xxxxx", string(got))
		_, err = peer()
		assert.NoError(t, err)
		assert.NoError(t, c.Close())
	})
}
