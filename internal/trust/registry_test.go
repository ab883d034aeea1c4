package trust

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/socket/security"
)

var quiet = slog.New(slog.DiscardHandler)

func admitAs(user string) Settings {
	return Settings{Authorize: func(context.Context, security.Client) (string, error) {
		if user == "" {
			return "", errors.New("nobody is admitted")
		}
		return user, nil
	}}
}

func TestNoConnectionSlipsPastAReplace(t *testing.T) {
	for range 200 {
		r := NewRegistry(admitAs("ann"))
		handshake := Handshake{Settings: r.Current(), User: "ann"}
		var ended atomic.Int32
		var racing sync.WaitGroup
		for range 4 {
			racing.Go(func() {
				if _, err := r.Admit(handshake, func(error) { ended.Add(1) }); err != nil {
					ended.Add(1)
				}
			})
		}
		r.Replace(admitAs(""), quiet)
		racing.Wait()
		require.EqualValues(t, 4, ended.Load())
		require.Empty(t, r.registered)
	}
}

func TestAnotherUserEndsOnlyAConnectionThatCannotBeRenamed(t *testing.T) {
	r := NewRegistry(admitAs("ann"))
	var ended []bool
	admit := func(fixed bool) *Registration {
		p, err := r.Admit(Handshake{Settings: r.Current(), User: "ann", FixedUser: fixed}, func(error) { ended = append(ended, fixed) })
		require.NoError(t, err)
		return p
	}
	renamed := admit(false)
	admit(true)
	admit(true).Release()
	assert.Equal(t, 1, r.Replace(admitAs("anna"), quiet))
	assert.Equal(t, []bool{true}, ended)
	assert.Equal(t, "anna", renamed.User())
}

func TestACertificateIsVerifiedAsOfItsHandshakeAndByTheProgramsCallbacks(t *testing.T) {
	own := testenv.NewCertificate(t).TLS
	leaf := own.Certificates[0].Leaf
	shown := &Handshake{Ended: time.Now(), TLS: &tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}}}
	verify := func(p *Handshake, change func(*tls.Config)) error {
		cfg := &tls.Config{ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: own.ClientCAs}
		change(cfg)
		_, err := (&Settings{TLS: cfg}).verify(p)
		return err
	}
	revoked := errors.New("revoked")
	assert.NoError(t, verify(shown, func(*tls.Config) {}))
	assert.ErrorContains(t, verify(&Handshake{Ended: leaf.NotAfter.Add(time.Hour), TLS: shown.TLS}, func(*tls.Config) {}), "expired")
	assert.ErrorContains(t, verify(&Handshake{TLS: new(tls.ConnectionState)}, func(*tls.Config) {}), "no certificate")
	assert.NoError(t, verify(new(Handshake), func(*tls.Config) {}), "an endpoint with no TLS")
	assert.ErrorIs(t, verify(shown, func(cfg *tls.Config) { cfg.VerifyConnection = func(tls.ConnectionState) error { return revoked } }), revoked)
	assert.ErrorIs(t, verify(shown, func(cfg *tls.Config) {
		cfg.VerifyPeerCertificate = func([][]byte, [][]*x509.Certificate) error { return revoked }
	}), revoked)
}

func TestAListenerGivesUpNoCheck(t *testing.T) {
	certificates := testenv.NewCertificate(t).TLS.Certificates
	running := admitAs("ann")
	running.TLS = &tls.Config{Certificates: certificates, ClientAuth: tls.RequireAndVerifyClientCert}
	next, kept := running.Successor(Settings{})
	assert.Equal(t, Kept{Mechanism: true, TLS: true}, kept)
	assert.NotNil(t, next.Authorize)
	assert.Same(t, running.TLS, next.TLS)

	wanted := admitAs("bo")
	wanted.TLS = &tls.Config{Certificates: certificates}
	next, kept = running.Successor(wanted)
	assert.Equal(t, Kept{ClientAuth: true}, kept)
	assert.Equal(t, tls.RequireAndVerifyClientCert, next.TLS.ClientAuth)
	assert.Equal(t, tls.NoClientCert, wanted.TLS.ClientAuth, "the caller's stays as it was")
}
