package pattern_test

import (
	"bytes"
	"io"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// trusting returns a client that trusts some keys of nobody's, and then these.
func trusting(wrong int, right ...security.PublicKey) socket.Config {
	var keys []security.PublicKey
	for range wrong {
		keys = append(keys, security.GenerateKey().Public())
	}
	return socket.Config{Security: security.CurveClient{Servers: append(keys, right...), Secret: clientKey}}
}

func serverWith(secret security.SecretKey) socket.Config {
	return socket.Config{Security: security.CurveServer{Secret: secret}, Authorize: curveServer.Authorize}
}

// refusals takes the events so far, and counts those that are refusals.
func (seen events) refusals() (n int) {
	synctest.Wait()
	for len(seen) > 0 {
		if e := <-seen; e.Kind == socket.Refused {
			n++
		}
	}
	return n
}

func TestAClientFindsTheServersKeyOverEveryTransport(t *testing.T) {
	for _, endpoint := range []string{anyTCP, anyInproc, "ipc://*", "tls://127.0.0.1:*", "ws://127.0.0.1:*/a", "wss://127.0.0.1:*"} {
		for _, binder := range []string{"server", "client"} {
			scheme, _, _ := strings.Cut(endpoint, ":")
			t.Run(scheme+"/the "+binder+" binds", func(t *testing.T) {
				serverCfg := curveServer
				clientCfg, seen := watch(trusting(3, serverKey.Public()))
				serverCfg.TLS = testTLS()
				clientCfg.TLS = serverCfg.TLS
				server, client := open(t, pattern.NewPair, serverCfg), open(t, pattern.NewPair, clientCfg)
				if binder == "server" {
					link(t, endpoint, server, client)
				} else {
					link(t, endpoint, client, server)
				}
				send(t, client, "there")
				assert.Equal(t, clientKey.Public(), expect(t, server, "there").Peer.Key)
				send(t, server, "back")
				assert.Equal(t, serverKey.Public(), expect(t, client, "back").Peer.Key)
				first := <-seen
				assert.Equal(t, socket.Connected, first.Kind, "a wrong guess is no event: %v", first)
			})
		}
	}
}

func TestKeysAreTriedWithNoPauseFromTheOneThatLastWorked(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		first, second := security.GenerateKey(), security.GenerateKey()
		clientCfg := trusting(2, first.Public(), second.Public())
		// wrongGuesses connects a new socket, which has nothing of its own to remember.
		wrongGuesses := func(endpoint string, secret security.SecretKey) int {
			serverCfg, seen := watch(serverWith(secret))
			pull, push := open(t, pattern.NewPull, serverCfg), open(t, pattern.NewPush, clientCfg)
			defer pull.Close()
			defer push.Close()
			require.NoError(t, push.Connect(bind(t, pull, endpoint)))
			synctest.Wait() // with no time passing
			require.Len(t, push.Stats().Peers, 1)
			return seen.refusals()
		}
		assert.Equal(t, 2, wrongGuesses("inproc://keys-a", first))
		assert.Equal(t, 3, wrongGuesses("inproc://keys-b", second))
		assert.Zero(t, wrongGuesses("inproc://keys-a", first))
		assert.Zero(t, wrongGuesses("inproc://keys-b", second))
		assert.Equal(t, 3, wrongGuesses("inproc://keys-b", first), "it goes round the list")
		assert.Zero(t, wrongGuesses("inproc://keys-b", first))
	})
}

func TestAClientWithNoRightKeySaysSoAndKeepsDialling(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		var log bytes.Buffer
		later := security.GenerateKey()
		serverCfg, serverSeen := watch(curveServer)
		serverCfg.Logger = slog.New(slog.NewTextHandler(&log, nil))
		clientCfg, clientSeen := watch(trusting(2, later.Public()))
		pull, push := open(t, pattern.NewPull, serverCfg), open(t, pattern.NewPush, clientCfg)
		endpoint := bind(t, pull, anyInproc)
		require.NoError(t, push.Connect(endpoint))

		err := clientSeen.next(t, socket.Refused).Err
		assert.ErrorContains(t, err, "none of the 3 keys")
		assert.ErrorIs(t, err, security.ErrWrongServerKey)
		assert.NotErrorIs(t, err, socket.ErrRejected)
		assert.Equal(t, 3, serverSeen.refusals())

		time.Sleep(time.Second)
		require.NoError(t, pull.Close())
		assert.Equal(t, 1, strings.Count(log.String(), "\n"), &log)
		assert.NotContains(t, log.String(), "WARN")

		successor := open(t, pattern.NewPull, serverWith(later))
		bind(t, successor, endpoint)
		require.NoError(t, push.WaitPeers(patient(t), 1))
	})
}

func TestOverlappingTriesOfOneKeyCountOnceAtAClientThatBinds(t *testing.T) {
	cfg, seen := watch(trusting(1, serverKey.Public()))
	pull := open(t, pattern.NewPull, cfg)
	endpoint := bind(t, pull, anyTCP)
	// Each of these servers is sent its HELLO before either hangs up.
	var conns []net.Conn
	for range 2 {
		conn, err := net.Dial("tcp", strings.TrimPrefix(endpoint, "tcp://"))
		require.NoError(t, err)
		defer conn.Close()
		_, err = conn.Write(zmtp.Greeting{Mechanism: "CURVE", Server: true}.Append(nil))
		require.NoError(t, err)
		_, err = io.ReadFull(conn, make([]byte, zmtp.GreetingSize+1))
		require.NoError(t, err)
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		require.NoError(t, conn.(*net.TCPConn).CloseWrite())
		_, _ = io.Copy(io.Discard, conn) // until the client hangs up
	}
	require.NoError(t, open(t, pattern.NewPush, curveServer).Connect(endpoint))
	first := <-seen
	assert.Equal(t, socket.Connected, first.Kind, "%v", first)
}

func TestARefusedClientKeyIsFinalWhateverOtherServerKeysAreLeft(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		serverCfg, seen := watch(socket.Config{Security: curveServer.Security, Authorize: security.AllowKeys()})
		pull, push := open(t, pattern.NewPull, serverCfg), open(t, pattern.NewPush, trusting(1, serverKey.Public(), security.GenerateKey().Public()))
		require.NoError(t, push.Connect(bind(t, pull, anyInproc)))
		assert.ErrorIs(t, push.WaitPeers(within(t, time.Minute), 1), socket.ErrRejected)
		assert.Equal(t, 2, seen.refusals())
	})
}

func TestAServerThatAnswersAWrongKeyWithERRORGetsTheOthers(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	cfg, seen := watch(trusting(2))
	require.NoError(t, open(t, pattern.NewPush, cfg).Connect("tcp://"+listener.Addr().String()))
	for range 2 {
		conn, err := listener.Accept()
		require.NoError(t, err)
		_, err = conn.Write(zmtp.AppendCommand(zmtp.Greeting{Mechanism: "CURVE", Server: true}.Append(nil), zmtp.Error, []byte("\x02no")))
		require.NoError(t, err)
		_, _ = io.Copy(io.Discard, conn) // until the client hangs up
		require.NoError(t, conn.Close())
	}
	assert.ErrorContains(t, seen.next(t, socket.Refused).Err, "none of the 2 keys")
}

func TestAZeroAmongTheServerKeysIsABadConfig(t *testing.T) {
	push := open(t, pattern.NewPush, trusting(1, security.PublicKey{}))
	assert.ErrorContains(t, push.Connect("inproc://nobody"), "Servers is zero")
}
