package transport

import (
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
)

// Certificates are tested in internal/scheme, for tls and wss together.

// A recorder is Inproc, and notes the endpoints that it is given.
type recorder struct{ seen []Endpoint }

func (r *recorder) Listen(e Endpoint) (net.Listener, error) {
	r.seen = append(r.seen, e)
	return Inproc{}.Listen(e)
}

func (r *recorder) Dial(ctx context.Context, e Endpoint) (net.Conn, error) {
	r.seen = append(r.seen, e)
	return Inproc{}.Dial(ctx, e)
}

func TestTLSRunsOverAnotherTransport(t *testing.T) {
	over := new(recorder)
	secure, e := TLS{Config: testenv.NewCertificate(t).TLS, Over: over}, Endpoint{"own", "localhost:1"}
	l, err := secure.Listen(e)
	require.NoError(t, err)
	defer l.Close()
	c, err := secure.Dial(t.Context(), e)
	require.NoError(t, err)
	defer c.Close()

	requireCarries(t, c, accept(t, l))
	assert.Equal(t, e.Address, l.Addr().String())
	assert.Equal(t, []Endpoint{{"tcp", e.Address}, {"tcp", e.Address}}, over.seen)
}

// An empty transport returns nothing, not even an error.
type empty struct{}

func (empty) Listen(Endpoint) (net.Listener, error)            { return nil, nil }
func (empty) Dial(context.Context, Endpoint) (net.Conn, error) { return nil, nil }

func TestTLSOverATransportThatReturnsNothingFails(t *testing.T) {
	secure, e := TLS{Config: testenv.NewCertificate(t).TLS, Over: empty{}}, Endpoint{"tls", "localhost:1"}
	_, err := secure.Listen(e)
	assert.ErrorContains(t, err, "no listener and no error")
	_, err = secure.Dial(t.Context(), e)
	assert.ErrorContains(t, err, "no connection and no error")
}
