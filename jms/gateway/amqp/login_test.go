package amqp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/server"
	"github.com/skeinmq/skein/socket/security"
)

var passwords = Config{Authorize: security.AllowPasswords(map[string]string{"ann": "secret"})}

func TestALoginThatIsRefusedGetsAccessRefusedAndIsCounted(t *testing.T) {
	for name, login := range map[string]*protocol.ConnectionStartOk{
		"a wrong password":             startOk("ann", "guess"),
		"an unknown user":              startOk("bob", "secret"),
		"a PLAIN response with no NUL": {Mechanism: "PLAIN", Response: "ann"},
		"a broken AMQPLAIN table":      {Mechanism: "AMQPLAIN", Response: "\x05LOGINS\xff"},
		"EXTERNAL with no certificate": {Mechanism: "EXTERNAL", Response: "ann"},
		"an unknown mechanism":         {Mechanism: "CRAM-MD5"},
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, jms.Config{}, passwords, func(t *testing.T, r *rig) {
				c := r.dial()
				c.send(login)
				c.expectConnectionError(protocol.AccessRefused)
				assert.EqualValues(t, 1, r.Stats().Errors)
			})
		})
	}
}

func TestRulesAndInterceptSeeTheUserOfEitherPasswordMechanism(t *testing.T) {
	for _, login := range []*protocol.ConnectionStartOk{
		startOk("ann", "secret"),
		{Mechanism: "AMQPLAIN", Response: "\x05LOGINS\x00\x00\x00\x03ann\x08PASSWORDS\x00\x00\x00\x06secret"},
	} {
		var senders []jms.Access
		node := jms.Config{
			Authorize: func(a jms.Access) error {
				if a.User != "ann" {
					return errors.New("only ann")
				}
				return nil
			},
			Intercept: func(from jms.Access, _ *codec.Message) error {
				senders = append(senders, from)
				return nil
			},
		}
		withRig(t, node, passwords, func(t *testing.T, r *rig) {
			c := r.connectWith(login, protocol.ConnectionTuneOk{})
			c.declare("q")
			c.publish("q", "one")
			require.Equal(t, 1, c.ready("q"))
			assert.Equal(t, []jms.Access{{Action: jms.ActionSend, Destination: "queue:q", User: "ann", Node: r.node.ID(), Address: "pipe"}}, senders)
		})
	}
}

func TestExternalLogsInAsTheCommonNameOfAVerifiedCertificate(t *testing.T) {
	certificate := testenv.NewCertificate(t)
	pair, err := tls.LoadX509KeyPair(certificate.File, certificate.KeyFile)
	require.NoError(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(pair.Leaf)
	users := make(chan string, 1)
	node, err := jms.Open(jms.Config{Authorize: func(a jms.Access) error {
		select {
		case users <- a.User:
		default:
		}
		return nil
	}})
	require.NoError(t, err)
	defer node.Close()
	l, err := Listen(node, Config{
		Bind: []string{"amqps://127.0.0.1:0"},
		TLS:  &tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert},
	})
	require.NoError(t, err)
	defer l.Close()
	_, address, _ := strings.Cut(l.Endpoints()[0], "://")

	_, err = amqp091.DialTLS("amqps://"+address, &tls.Config{RootCAs: pool})
	require.Error(t, err, "with no certificate")

	conn, err := amqp091.DialTLS_ExternalAuth("amqps://"+address, &tls.Config{RootCAs: pool, Certificates: []tls.Certificate{pair}})
	require.NoError(t, err)
	defer conn.Close()
	ch, err := conn.Channel()
	require.NoError(t, err)
	_, err = ch.QueueDeclare("q", false, false, false, false, nil)
	require.NoError(t, err)
	require.NotEmpty(t, pair.Leaf.Subject.CommonName)
	assert.Equal(t, pair.Leaf.Subject.CommonName, <-users)
}

func TestTheListenerStaysOnThisMachineUnlessItAuthenticates(t *testing.T) {
	node, err := jms.Open(jms.Config{})
	require.NoError(t, err)
	defer node.Close()
	_, err = Listen(node, Config{Bind: []string{"0.0.0.0:0"}})
	assert.ErrorContains(t, err, "nothing authenticates them")
}

func TestAnotherProtocolIsAnsweredWithTheHeaderOfThisOne(t *testing.T) {
	withRig(t, jms.Config{}, Config{}, func(t *testing.T, r *rig) {
		near, far := net.Pipe()
		defer near.Close()
		r.server.Admit(far, nil)
		_, err := io.WriteString(near, "AMQP\x00\x01\x00\x00")
		require.NoError(t, err)
		answer, _ := io.ReadAll(near)
		assert.Equal(t, protocol.Header, string(answer))
	})
}

func TestAClientThatNeverLogsInIsCutOff(t *testing.T) {
	withRig(t, jms.Config{}, Config{}, func(t *testing.T, r *rig) {
		began := time.Now()
		r.dial().expectEnd()
		assert.Equal(t, server.LoginTimeout, time.Since(began))
	})
}

func TestTuningBeyondWhatWasOfferedIsNotAllowed(t *testing.T) {
	for _, tune := range []protocol.ConnectionTuneOk{{ChannelMax: maxChannels + 1}, {FrameMax: maxFrame + 1}, {FrameMax: protocol.FrameMinSize - 1}} {
		withRig(t, jms.Config{}, Config{}, func(_ *testing.T, r *rig) {
			c := r.dial()
			call[*protocol.ConnectionTune](c, startOk("", ""))
			c.send(&tune)
			c.expectConnectionError(protocol.NotAllowed)
		})
	}
}

func TestAClientBeyondTheLimitIsToldSo(t *testing.T) {
	withRig(t, jms.Config{}, Config{MaxConnections: 1}, func(t *testing.T, r *rig) {
		r.connect()
		c := r.dial()
		call[*protocol.ConnectionTune](c, startOk("", ""))
		c.send(&protocol.ConnectionTuneOk{})
		c.send(&protocol.ConnectionOpen{})
		assert.Contains(t, c.expectConnectionError(protocol.NotAllowed), "limit of 1")
	})
}
