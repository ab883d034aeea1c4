package scheme

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/duplex"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

var serverCert, clientCert = selfSigned("server"), selfSigned("client")

func selfSigned(name string) tls.Certificate {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: name},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter:    time.Now().Add(24 * time.Hour),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		panic(err)
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		panic(err)
	}
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf}
}

func trusting(c tls.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(c.Leaf)
	return pool
}

func serverTLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{serverCert}, ClientCAs: trusting(clientCert), ClientAuth: tls.RequireAndVerifyClientCert}
}

func clientTLS() *tls.Config {
	return &tls.Config{Certificates: []tls.Certificate{clientCert}, RootCAs: trusting(serverCert)}
}

func TestCertificatesAreThePeersVerifiedChain(t *testing.T) {
	for _, name := range []string{"tls", "wss", "adopted tls", "handler tls"} {
		dialled, accepted := newRig(t, name).connect(t)
		assert.Equal(t, []*x509.Certificate{serverCert.Leaf}, duplex.Certificates(dialled), name)
		assert.Equal(t, []*x509.Certificate{clientCert.Leaf}, duplex.Certificates(accepted), name)
	}
	for _, name := range []string{"tcp", "ws", "handler"} {
		_, accepted := newRig(t, name).connect(t)
		assert.Nil(t, duplex.Certificates(accepted), name)
	}
}

func TestCertificatesShowThroughAUsersWrapperOfTLS(t *testing.T) {
	r := schemeRig(t, "own://127.0.0.1:*", with("own", wrapping{transport.TLS{Config: serverTLS()}}))
	r.client = with("own", wrapping{transport.TLS{Config: clientTLS()}})
	dialled, accepted := r.connect(t)
	assert.Equal(t, []*x509.Certificate{serverCert.Leaf}, duplex.Certificates(dialled))
	assert.Equal(t, []*x509.Certificate{clientCert.Leaf}, duplex.Certificates(accepted))
}

func TestUnverifiedCertificatesAreWithheld(t *testing.T) {
	config := serverTLS()
	config.ClientAuth = tls.RequireAnyClientCert
	r := schemeRig(t, "tls://127.0.0.1:*", socket.Config{TLS: config})
	r.client.TLS.InsecureSkipVerify = true
	dialled, accepted := r.connect(t)
	assert.Nil(t, duplex.Certificates(dialled))
	assert.Nil(t, duplex.Certificates(accepted))
}

func TestUntrustedCertificatesAreRefused(t *testing.T) {
	for _, name := range []string{"tls", "wss"} {
		r := newRig(t, name)
		r.client.TLS = nil
		dialler, listener := r.refusal(t)
		assert.ErrorAs(t, dialler, new(*tls.CertificateVerificationError), name)
		assert.ErrorContains(t, listener, "certificate", name)

		r.client.TLS = clientTLS()
		r.client.TLS.ServerName = "other.example"
		dialler, _ = r.refusal(t)
		assert.ErrorAs(t, dialler, new(x509.HostnameError), name)

		r.client.TLS = clientTLS()
		r.client.TLS.Certificates = []tls.Certificate{selfSigned("client")}
		dialler, listener = r.refusal(t)
		assert.Error(t, dialler, name)
		assert.ErrorAs(t, listener, new(x509.UnknownAuthorityError), name)

		r.client.TLS.Certificates = nil
		_, listener = r.refusal(t)
		assert.ErrorContains(t, listener, "didn't provide a certificate", name)
	}
}

func TestListeningNeedsACertificate(t *testing.T) {
	for _, endpoint := range []string{"tls://127.0.0.1:*", "wss://127.0.0.1:*"} {
		e := parse(t, endpoint)
		_, err := find(t, socket.Config{}, e).Listen(e)
		assert.ErrorContains(t, err, "no certificate")
	}
}

func TestTLSConfigurationIsNotModified(t *testing.T) {
	config := serverTLS()
	config.NextProtos = []string{"h2"}
	r := schemeRig(t, "wss://127.0.0.1:*", socket.Config{TLS: config})
	r.connect(t)
	assert.Equal(t, []string{"h2"}, config.NextProtos)
	assert.Empty(t, r.client.TLS.ServerName)
	assert.Empty(t, r.client.TLS.NextProtos)
}

func TestSilentClientHoldsUpOnlyItsOwnHandshake(t *testing.T) {
	for _, name := range []string{"tls", "ws", "wss"} {
		r := newRig(t, name)
		parts, err := r.at.Parts()
		require.NoError(t, err)
		silent := rig{at: transport.Endpoint{Scheme: "tcp", Address: parts.HostPort()}}
		silent.dial(t)
		silent.dial(t)
		timed, closed := r.accept(t), r.accept(t)
		timedRead, closedRead := startRead(timed), startRead(closed)
		r.connect(t)

		require.NoError(t, timed.SetDeadline(time.Unix(1, 0)))
		assert.ErrorIs(t, timedRead(), os.ErrDeadlineExceeded, name)
		require.NoError(t, closed.Close())
		assert.ErrorIs(t, closedRead(), net.ErrClosed, name)
	}
}

func startRead(c net.Conn) (wait func() error) {
	return start(func() error {
		_, err := c.Read(make([]byte, 1))
		return err
	})
}

// wrapping hides the type of another transport's connections.
type wrapping struct{ transport.Transport }

func (w wrapping) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	c, err := w.Transport.Dial(ctx, e)
	return struct{ net.Conn }{c}, err
}

func (w wrapping) Listen(e transport.Endpoint) (net.Listener, error) {
	l, err := w.Transport.Listen(e)
	return wrappingListener{l}, err
}

type wrappingListener struct{ net.Listener }

func (l wrappingListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return struct{ net.Conn }{c}, err
}
