package rpc_test

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// A tunnel is a user's transport whose connections have only the methods of net.Conn.
type tunnel struct{}

func (tunnel) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	c, err := transport.Inproc{}.Dial(ctx, e)
	if err != nil {
		return nil, err
	}
	return struct{ net.Conn }{c}, nil
}

func (tunnel) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := transport.Inproc{}.Listen(e)
	if err != nil {
		return nil, err
	}
	return tunnelListener{l}, nil
}

type tunnelListener struct{ net.Listener }

func (l tunnelListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return struct{ net.Conn }{c}, nil
}

func TestCallsAndStreamsRunOverAUsersScheme(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		own := socket.Config{Transports: map[string]transport.Transport{"tunnel": tunnel{}}}
		s := serveAt(t, " Tunnel://Shop\n", rpc.ServerConfig{Socket: own})
		require.Equal(t, "tunnel://Shop", s.addr)
		client := dial(t, rpc.ClientConfig{Socket: own}, s)

		answers, err := echo.CallAll(patient(t), client, "tea")
		require.NoError(t, err)
		require.Len(t, answers, 1)
		assert.Equal(t, "tea", answers[0].Value)
		assert.Equal(t, s.addr, answers[0].Server.Endpoint)

		items := 0
		for n, err := range count.Call(patient(t), client, 5000) {
			require.NoError(t, err)
			require.Equal(t, items, n)
			items++
		}
		assert.Equal(t, 5000, items)

		require.NoError(t, s.Shutdown(patient(t)))
		serveAt(t, s.addr, rpc.ServerConfig{Socket: own})
		reply, err := echo.Call(patient(t), client, "again")
		require.NoError(t, err)
		assert.Equal(t, "again", reply)
	})
}

func TestAClientWithoutTheTransportRefusesItsScheme(t *testing.T) {
	assert.ErrorContains(t, keep(t, rpc.NewClient(rpc.ClientConfig{})).Connect("tunnel://Shop"), `unknown scheme "tunnel"`)
}
