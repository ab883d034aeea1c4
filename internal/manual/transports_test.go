package manual

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
	"github.com/skeinmq/skein/transport/transporttest"
)

func TestASecondSchemeForTLS(t *testing.T) {
	staffTLS, partnerTLS := testenv.NewCertificate(t).TLS, testenv.NewCertificate(t).TLS

	pull := pattern.NewPull(socket.Config{
		TLS:        staffTLS,
		Transports: map[string]transport.Transport{"partner": transport.TLS{Config: partnerTLS}},
	})
	kept(t, pull)
	forStaff, err := pull.Bind("tls://127.0.0.1:*")
	require.NoError(t, err)
	forPartners, err := pull.Bind("partner://127.0.0.1:*")
	require.NoError(t, err)

	// Each client trusts only its own certificate.
	for endpoint, cfg := range map[string]socket.Config{
		forStaff:    {TLS: staffTLS},
		forPartners: {Transports: map[string]transport.Transport{"partner": transport.TLS{Config: partnerTLS}}},
	} {
		push := kept(t, pattern.NewPush(cfg))
		require.NoError(t, push.Connect(endpoint))
		require.NoError(t, push.Send(soon(t), []byte("hello")))
		assert.Equal(t, endpoint, heard(t, pull).Peer.Endpoint)
	}
}

func TestReplacingTCP(t *testing.T) {
	cfg := socket.Config{Transports: map[string]transport.Transport{"tcp": transport.Inproc{}}}
	pull, push := pattern.NewPull(cfg), pattern.NewPush(cfg)
	kept(t, pull)
	kept(t, push)
	endpoint, err := pull.Bind("ws://localhost:8080/zmq")
	require.NoError(t, err)
	err = push.Connect(endpoint)
	require.NoError(t, err)

	require.NoError(t, push.Send(soon(t), []byte("hello")))
	assert.Equal(t, "hello", string(heard(t, pull).Frames[0]))
}

func TestTestingATransport(t *testing.T) {
	transporttest.Run(t, transport.TCP{}, "own://127.0.0.1:*")
}
