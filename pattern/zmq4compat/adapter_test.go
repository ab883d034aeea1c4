package zmq4compat_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/plain"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/zmq4compat"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func TestDialKnowsItsConnectionUnderEverySpelling(t *testing.T) {
	for bind, spellings := range map[string][]string{
		"tcp://127.0.0.1:": {
			"tcp://:%d", "tcp://*:%d", " TCP://LocalHost:%d\n", "tcp://127.0.0.1:0%d", "tcp://127.0.0.1:%d/",
			"tcp://[::ffff:127.0.0.1]:%d", "tcp://127.0.0.1:0;127.0.0.1:%d", "tcp://*:0;127.0.0.1:%d", "tcp://:;127.0.0.1:%d",
		},
		"ws://127.0.0.1:0":      {"ws://127.0.0.1:%d", "WS://localhost:%d/"},
		"ws://127.0.0.1:0/Feed": {"ws://127.0.0.1:%d/Feed"},
	} {
		pull := adapter.socket(t, zmq4.Pull, options{})
		require.NoError(t, pull.Listen(bind))
		for _, spelling := range spellings {
			push := adapter.socket(t, zmq4.Push, options{})
			endpoint := fmt.Sprintf(spelling, pull.Addr().(*net.TCPAddr).Port)
			require.NoError(t, push.Dial(endpoint))
			require.NoError(t, push.Dial(endpoint), "a second time")
			send(t, push, spelling)
			expect(t, pull, spelling)
		}
	}
}

func TestALostConnectionIsRedialledOnlyIfAsked(t *testing.T) {
	for _, reconnect := range []bool{false, true} {
		endpoint := vacant(t)
		first, second := adapter.socket(t, zmq4.Dealer, options{}), adapter.socket(t, zmq4.Dealer, options{})
		client := closing(t, zmq4compat.NewDealer(t.Context(), zmq4compat.WithAutomaticReconnect(reconnect),
			zmq4compat.WithDialerRetry(0), zmq4compat.WithDialerMaxRetries(0)))
		require.NoError(t, first.Listen(endpoint))
		require.NoError(t, client.Dial(endpoint))
		send(t, client, "hello")
		expect(t, first, "hello")
		require.NoError(t, first.Close())
		_, err := client.Recv()
		require.ErrorIs(t, err, io.EOF)

		require.NoError(t, second.Listen(endpoint))
		if !reconnect {
			require.ErrorIs(t, client.Send(zmq4.NewMsgString("lost")), zmq4.ErrClosedConn)
			require.NoError(t, client.Dial(endpoint))
		}
		send(t, client, "again")
		expect(t, second, "again")
	}
}

func TestReqCanAbandonARequest(t *testing.T) {
	router, req := adapter.socket(t, zmq4.Router, options{}), adapter.socket(t, zmq4.Req, options{id: "ada"})
	require.NoError(t, req.Dial(listen(t, router)))
	send(t, req, "first")
	expect(t, router, "ada", "", "first")
	send(t, req, "second")
	expect(t, router, "ada", "", "second")
	send(t, router, "ada", "", "reply")
	expect(t, req, "reply")
	assert.ErrorIs(t, router.Send(zmq4.NewMsgFromString([]string{"grace", "x"})), socket.ErrUnknownPeer)
}

func TestSendTimesOutAndCloseReportsWhatAStalledPeerNeverTook(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		pull, push := adapter.socket(t, zmq4.Pull, options{}), zmq4compat.NewPush(t.Context(), zmq4compat.WithTimeout(time.Second))
		require.NoError(t, pull.Listen("inproc://stalled"))
		require.NoError(t, push.Dial("inproc://stalled"))
		var err error
		for err == nil {
			err = push.Send(zmq4.NewMsg(make([]byte, 64<<10)))
		}
		assert.Equal(t, context.DeadlineExceeded, err)
		start := time.Now()
		var cut *socket.ShutdownError
		require.ErrorAs(t, push.Close(), &cut)
		assert.Positive(t, cut.Unwritten)
		assert.Equal(t, 10*time.Second, time.Since(start))
	})
}

func TestPubDropsOnlyWithAHighWaterMark(t *testing.T) {
	for hwm, want := range map[int]error{0: context.DeadlineExceeded, 2: nil} {
		testenv.Bubble(t, func(t *testing.T) {
			pub := closing(t, zmq4compat.NewPub(t.Context(), zmq4compat.WithTimeout(time.Second)))
			sub := adapter.socket(t, zmq4.Sub, options{})
			require.NoError(t, pub.SetOption(zmq4.OptionHWM, hwm))
			require.NoError(t, sub.SetOption(zmq4.OptionSubscribe, ""))
			require.NoError(t, pub.Listen("inproc://hwm"))
			require.NoError(t, sub.Dial("inproc://hwm"))
			awaitTopics(t, pub, "")
			assert.ErrorIs(t, pub.SetOption(zmq4.OptionHWM, 7), zmq4.ErrBadProperty, "too late")
			var err error
			for i := 0; i < 1000 && err == nil; i++ {
				err = pub.Send(zmq4.NewMsg(make([]byte, 64<<10)))
			}
			assert.Equal(t, want, err)
		})
	}
}

type lines chan string

func (l lines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestAWrongPasswordIsRefusedAndLogged(t *testing.T) {
	logged := make(lines, 10)
	server := closing(t, zmq4compat.NewPull(t.Context(),
		zmq4compat.WithSecurity(plain.Security("ada", "secret")), zmq4compat.WithLogger(log.New(logged, "app: ", 0))))
	endpoint := listen(t, server)
	client := adapter.socket(t, zmq4.Push, options{security: plain.Security("ada", "guess")})
	require.ErrorIs(t, client.Dial(endpoint), socket.ErrRejected)
	assert.Regexp(t, "^app: .*refused", <-logged)
	assert.ErrorContains(t, server.Dial(endpoint), "both Listen and Dial")
}

func TestWithConfigBringsCURVEAndEvents(t *testing.T) {
	key, events := security.GenerateKey(), make(chan socket.EventKind, 2)
	pull := closing(t, zmq4compat.NewPull(t.Context(), zmq4compat.WithConfig(socket.Config{
		Security: security.CurveServer{Secret: key}, Authorize: security.AllowAnyKey(),
		OnEvent: func(e socket.Event) { events <- e.Kind },
	})))
	push := closing(t, zmq4compat.NewPush(t.Context(), zmq4compat.WithConfig(socket.Config{
		Security: security.CurveClient{Server: key.Public(), Secret: security.GenerateKey()},
	})))
	require.NoError(t, push.Dial(listen(t, pull)))
	send(t, push, "hello")
	expect(t, pull, "hello")
	assert.Equal(t, socket.Connected, <-events)
}

type customSecurity struct{ zmq4.Security }

func TestAnOptionThatCannotBeHonouredFailsListenAndDial(t *testing.T) {
	for cause, opt := range map[string]zmq4compat.Option{
		"WithSecurity":     zmq4compat.WithSecurity(customSecurity{plain.Security("a", "b")}),
		"WithTimeout":      zmq4compat.WithTimeout(-1),
		"HandshakeTimeout": zmq4compat.WithDialerTimeout(-1),
		"Identity":         zmq4compat.WithID([]byte(strings.Repeat("x", 256))),
		"Report":           zmq4compat.WithConfig(socket.Config{Report: socket.ReportAll}),
	} {
		s := closing(t, zmq4compat.NewXPub(t.Context(), opt))
		assert.ErrorContains(t, s.Listen("inproc://refused"), cause)
		assert.ErrorContains(t, s.Dial("inproc://refused"), cause)
	}
}
