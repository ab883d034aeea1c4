package server

import (
	"context"
	"crypto/tls"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/schemename"
	"github.com/skeinmq/skein/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	stomp = Config{Protocol: "STOMP", Scheme: "ws", TLSScheme: "wss"}
	amqp  = Config{Protocol: "AMQP", Scheme: "amqp", TLSScheme: "amqps"}
)

func TestABindIsAnEndpointOverTCPWithOrWithoutItsScheme(t *testing.T) {
	for text, want := range map[string]string{
		"127.0.0.1:0": "tcp://127.0.0.1:*", "[::1]:61613": "tcp://[::1]:61613", "*:1": "tcp://*:1", "WSS://a:1": "wss://a:1/",
	} {
		e, err := stomp.parseBind(text)
		require.NoError(t, err)
		assert.Equal(t, want, e.String())
	}
	for text, secure := range map[string]bool{"AMQP://a:1": false, "amqps://a:1": true, "tls://a:1": true} {
		e, err := amqp.parseBind(" " + text + "\r\n")
		require.NoError(t, err)
		assert.Equal(t, strings.ToLower(text), e.String())
		assert.Equal(t, secure, schemename.UsesTLS(e.Scheme), text)
	}
	for _, text := range []string{"", "5672", "amqp://a", "ws://a:1", "ipc://a:1"} {
		_, err := amqp.parseBind(text)
		assert.ErrorContains(t, err, "write HOST:PORT", text)
	}
	assert.EqualError(t, amqp.Check(), "an AMQP listener needs somewhere to bind")
}

func TestABindMayEndInASlashAndHasNoPassword(t *testing.T) {
	check := func(cfg Config, text string) error {
		cfg.Bind = []string{text}
		return cfg.Check()
	}
	assert.NoError(t, check(amqp, "amqp://a:1/"))
	assert.NoError(t, check(amqp, "amqps://a:1/"))
	assert.NoError(t, check(stomp, "ws://a:1/@home"))
	for _, text := range []string{"amqp://ann:secret@a:1/", "ann:secret/1@a:1", "ws://ann:secret@a:1/"} {
		err := check(amqp, text)
		require.ErrorContains(t, err, "no user or password")
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestEachEventIsLoggedAtItsOwnRate(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var log strings.Builder
		s := New(nil, Config{Logger: slog.New(slog.NewTextHandler(&log, nil))}, nil)
		defer s.Close()
		for _, event := range []string{"refused", "refused", "blocked"} {
			s.Warn(event)
		}
		assert.Equal(t, []int{1, 1}, []int{strings.Count(log.String(), "refused"), strings.Count(log.String(), "blocked")})
	})
}

func TestAWriteFailsOnlyIfThePeerTakesNothingForTheWholeTimeout(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		near, far := net.Pipe()
		c := &TimeoutConn{Conn: near}
		c.SetWriteTimeout(time.Minute)
		go func() {
			for range 5 {
				time.Sleep(50 * time.Second)
				_, _ = far.Read(make([]byte, 1))
			}
		}()
		n, err := c.Write(make([]byte, 6))
		assert.Equal(t, 5, n)
		assert.ErrorIs(t, err, ErrNotReading)
		_, err = c.Read(make([]byte, 1))
		assert.ErrorIs(t, err, io.ErrClosedPipe)
	})
}

func TestTheLastFrameOutlivesUnreadInput(t *testing.T) {
	cert := testenv.NewCertificate(t)
	cfg := amqp
	cfg.Bind, cfg.TLS = []string{"amqps://127.0.0.1:0"}, cert.TLS
	s, err := Listen(nil, cfg, func(ctx context.Context, c *Conn) {
		stream, client, err := c.Handshake(ctx)
		assert.NoError(t, err)
		_, _ = io.WriteString(stream, client.Address)
		assert.NoError(t, CloseWrite(stream))
		c.AwaitHangUp()
	})
	require.NoError(t, err)
	defer s.Close()
	conn, err := tls.Dial("tcp", strings.TrimPrefix(s.Endpoints()[0], "amqps://"), cert.TLS)
	require.NoError(t, err)
	defer conn.Close()
	_, err = conn.Write(make([]byte, 1<<16))
	require.NoError(t, err)
	heard, err := io.ReadAll(conn)
	require.NoError(t, err)
	assert.Equal(t, conn.LocalAddr().String(), string(heard))
}

func TestAFewPastTheLimitAreToldOfItAndNoneOutstaysItsLogin(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		cfg := amqp
		cfg.MaxConnections = 1
		crowded := make(chan error, 2*maxOverLimit)
		s := New(nil, cfg, func(ctx context.Context, c *Conn) {
			_, done := c.Login(ctx)
			defer done()
			if c.OverLimit != nil {
				crowded <- c.OverLimit
			}
			_, _ = c.Read(make([]byte, 1))
		})
		defer s.Close()
		for range 1 + maxOverLimit + 3 {
			_, far := net.Pipe()
			s.Admit(far, nil)
		}
		synctest.Wait()
		assert.Len(t, crowded, maxOverLimit)
		assert.EqualError(t, <-crowded, "this node has its limit of 1 AMQP clients")
		assert.Equal(t, uint64(3), s.Errors.Load())
		time.Sleep(LoginTimeout + time.Second)
		assert.Zero(t, s.Connections())
	})
}
