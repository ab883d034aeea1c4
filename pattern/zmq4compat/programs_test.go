package zmq4compat_test

import (
	"context"
	"io"
	"io/fs"
	"net"
	"strconv"
	"strings"
	"testing"

	"github.com/go-zeromq/zmq4"
	"github.com/go-zeromq/zmq4/security/plain"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPipelineDeliversAllThatWasSentBeforeCloseAndThenEOF(t *testing.T) {
	onEachMix(t, func(t *testing.T, server, client library) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		pull, push := server.socket(t, zmq4.Pull, options{}), client.open(ctx, zmq4.Push, options{})
		require.NoError(t, push.Dial(listen(t, pull)))
		const count = 2000
		body := strings.Repeat("x", 4000)
		done := make(chan struct{})
		go func() {
			defer close(done)
			for i := range count {
				assert.NoError(t, push.SendMulti(zmq4.NewMsgFromString([]string{strconv.Itoa(i), body})))
			}
			cancel()
			assert.NoError(t, push.Close())
		}()
		for i := range count {
			msg, err := pull.Recv()
			require.NoError(t, err)
			require.Equal(t, strconv.Itoa(i)+body, string(msg.Bytes()))
		}
		_, err := pull.Recv()
		assert.Same(t, io.EOF, err)
		<-done
	})
}

func TestRequestsGetReplies(t *testing.T) {
	onEachMix(t, func(t *testing.T, server, client library) {
		rep, req := server.socket(t, zmq4.Rep, options{}), client.socket(t, zmq4.Req, options{})
		require.NoError(t, req.Dial(listen(t, rep)))
		send(t, req, "ping", "1")
		expect(t, rep, "ping", "1")
		send(t, rep, "pong")
		expect(t, req, "pong")
	})
}

func TestRouterAddressesDealerByID(t *testing.T) {
	onEachMix(t, func(t *testing.T, server, client library) {
		router, dealer := server.socket(t, zmq4.Router, options{}), client.socket(t, zmq4.Dealer, options{id: "ada"})
		require.NoError(t, dealer.Dial(listen(t, router)))
		send(t, dealer, "tea")
		expect(t, router, "ada", "tea")
		send(t, router, "ada", "served")
		expect(t, dealer, "served")
	})
}

func TestPairsTalkUnderPLAIN(t *testing.T) {
	onEachMix(t, func(t *testing.T, server, client library) {
		a := server.socket(t, zmq4.Pair, options{security: plain.Security("ada", "secret")})
		b := client.socket(t, zmq4.Pair, options{security: plain.Security("ada", "secret")})
		require.NoError(t, b.Dial(listen(t, a)))
		send(t, a, "hello")
		expect(t, b, "hello")
		send(t, b, "again")
		expect(t, a, "again")
	})
}

func TestSubscriptionsAreASetThatTopicsShowsAtBothEnds(t *testing.T) {
	onEachMix(t, func(t *testing.T, server, client library) {
		pub, sub := server.socket(t, zmq4.Pub, options{}), client.socket(t, zmq4.Sub, options{})
		require.NoError(t, sub.SetOption(zmq4.OptionSubscribe, "b"))
		require.NoError(t, sub.Dial(listen(t, pub)))
		require.NoError(t, sub.SetOption(zmq4.OptionSubscribe, "b"))
		require.NoError(t, sub.SetOption(zmq4.OptionSubscribe, "a"))
		awaitTopics(t, sub, "a", "b")
		awaitTopics(t, pub, "a", "b")
		require.NoError(t, sub.SetOption(zmq4.OptionUnsubscribe, "b"))
		awaitTopics(t, pub, "a")
		send(t, pub, "b", "1")
		send(t, pub, "a", "2")
		expect(t, sub, "a", "2")
		require.NoError(t, sub.Close())
		awaitTopics(t, pub)
	})
}

func TestXSubSubscribesAndTalksByMessage(t *testing.T) {
	onEachMix(t, func(t *testing.T, server, client library) {
		xpub, xsub := server.socket(t, zmq4.XPub, options{}), client.socket(t, zmq4.XSub, options{})
		require.NoError(t, xsub.Dial(listen(t, xpub)))
		send(t, xsub, "\x01news")
		send(t, xsub, "ready")
		expect(t, xpub, "ready")
		send(t, xpub, "sport")
		send(t, xpub, "news today")
		expect(t, xsub, "news today")
	})
}

func TestProxyRelaysRequests(t *testing.T) {
	onEachMix(t, func(t *testing.T, middle, ends library) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		front, back := closing(t, middle.open(ctx, zmq4.Router, options{})), closing(t, middle.open(ctx, zmq4.Dealer, options{}))
		req, rep := ends.socket(t, zmq4.Req, options{}), ends.socket(t, zmq4.Rep, options{})
		require.NoError(t, req.Dial(listen(t, front)))
		require.NoError(t, rep.Dial(listen(t, back)))
		// The proxy must end before its sockets. It would forward the empty result of
		// a failed Recv, on which go-zeromq's ROUTER panics.
		proxyCtx, stopProxy := context.WithCancel(t.Context())
		defer stopProxy()
		proxy := zmq4.NewProxy(proxyCtx, front, back, nil)
		send(t, req, "ping")
		expect(t, rep, "ping")
		send(t, rep, "pong")
		expect(t, req, "pong")
		proxy.Kill()
		stopProxy()
		cancel()
		if err := proxy.Run(); err != nil {
			assert.ErrorIs(t, err, context.Canceled)
		}
	})
}

func TestDialFailsOnceItsRetriesRunOutAndWaitsWithoutALimit(t *testing.T) {
	onEach(t, func(t *testing.T, lib library) {
		endpoint := vacant(t)
		require.ErrorIs(t, lib.socket(t, zmq4.Push, options{retries: 2}).Dial(endpoint), fs.ErrNotExist)

		push, pull := lib.socket(t, zmq4.Push, options{retries: -1}), lib.socket(t, zmq4.Pull, options{})
		dialled := make(chan error)
		go func() { dialled <- push.Dial(endpoint) }()
		require.NoError(t, pull.Listen(endpoint))
		require.NoError(t, <-dialled)
		assert.Equal(t, &net.UnixAddr{Net: "unix", Name: strings.TrimPrefix(endpoint, "ipc://")}, pull.Addr())
	})
}

func TestDialFailsOnAPeerOfTheWrongType(t *testing.T) {
	onEach(t, func(t *testing.T, lib library) {
		endpoint := listen(t, adapter.socket(t, zmq4.Pub, options{}))
		assert.ErrorContains(t, lib.socket(t, zmq4.Push, options{retries: -1}).Dial(endpoint), "PUB")
	})
}

func TestContextAndCloseEndRecv(t *testing.T) {
	onEach(t, func(t *testing.T, lib library) {
		for _, typ := range []zmq4.SocketType{zmq4.Pull, zmq4.Sub, zmq4.Rep, zmq4.Router} {
			for _, byClose := range []bool{false, true} {
				ctx, cancel := context.WithCancel(t.Context())
				s := closing(t, lib.open(ctx, typ, options{}))
				assert.Nil(t, s.Addr())
				listen(t, s)
				assert.IsType(t, &net.TCPAddr{}, s.Addr())
				ended := make(chan error)
				go func() { _, err := s.Recv(); ended <- err }()
				if byClose {
					require.NoError(t, s.Close())
				} else {
					cancel()
				}
				assert.Same(t, context.Canceled, <-ended)
				cancel()
			}
		}
	})
}

func TestOptionsReadBackAndOneWaySocketsRefuseTheOtherWay(t *testing.T) {
	onEach(t, func(t *testing.T, lib library) {
		pub := lib.socket(t, zmq4.Pub, options{})
		_, err := pub.GetOption(zmq4.OptionHWM)
		assert.ErrorIs(t, err, zmq4.ErrBadProperty)
		assert.ErrorIs(t, pub.SetOption(zmq4.OptionHWM, "2"), zmq4.ErrBadProperty)
		assert.ErrorIs(t, pub.SetOption(zmq4.OptionSubscribe, "a"), zmq4.ErrBadProperty)
		require.NoError(t, pub.SetOption(zmq4.OptionHWM, 2))
		hwm, err := pub.GetOption(zmq4.OptionHWM)
		require.NoError(t, err)
		assert.Equal(t, 2, hwm)

		_, err = pub.Recv()
		assert.ErrorContains(t, err, "PUB")
		assert.ErrorContains(t, lib.socket(t, zmq4.Pull, options{}).Send(zmq4.NewMsgString("x")), "PULL")
	})
}
