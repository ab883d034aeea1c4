package mechanism

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/internal/zmtp"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
	"github.com/skeinmq/skein/transport"
)

func mustKey(text string) security.SecretKey {
	key, _ := security.ParseSecretKey(strings.Repeat(text, 8))
	return key
}

var (
	serverKey, clientKey = mustKey("serve"), mustKey("hello")

	curveServer = security.CurveServer{Secret: serverKey}
	curveClient = security.CurveClient{Server: serverKey.Public(), Secret: clientKey}
)

func config(m security.Mechanism) Config {
	return Config{Security: m, AllowOld: m == nil, Metadata: zmtp.Metadata{SocketType: "DEALER", Identity: Name(m)}, Authorize: func(c security.Client) (string, error) {
		return c.User + ":" + c.Password + ":" + c.Key.String(), nil
	}}
}

// tap records what is written to a connection, and may flip one bit of it.
type tap struct {
	net.Conn
	written []byte
	flipAt  int // 0 for none
}

func (c *tap) Write(b []byte) (int, error) {
	start := len(c.written)
	c.written = append(c.written, b...)
	if c.flipAt > 0 && c.flipAt >= start && c.flipAt < len(c.written) {
		c.written[c.flipAt] ^= 1
	}
	return c.Conn.Write(c.written[start:])
}

type outcome struct {
	Result
	tap
	err error
}

// meet runs a client against a server, flipping a bit of what each writes.
func meet(t testing.TB, client, server security.Mechanism, flipClient, flipServer int) (c, s *outcome) {
	endpoint, err := transport.ParseBind("inproc://*")
	require.NoError(t, err)
	l, err := transport.Inproc{}.Listen(endpoint)
	require.NoError(t, err)
	defer l.Close()
	c, s = &outcome{tap: tap{flipAt: flipClient}}, &outcome{tap: tap{flipAt: flipServer}}
	c.Conn, err = transport.Inproc{}.Dial(t.Context(), transport.Endpoint{Address: l.Addr().String()})
	require.NoError(t, err)
	s.Conn, err = l.Accept()
	require.NoError(t, err)

	var sides sync.WaitGroup
	for o, m := range map[*outcome]security.Mechanism{c: client, s: server} {
		sides.Go(func() {
			defer o.Close()
			_ = o.SetDeadline(time.Now().Add(time.Minute))
			o.Result, o.err = Run(&o.tap, config(m))
			if o.err == nil {
				_, _ = o.Write(o.Answer)
			}
		})
	}
	sides.Wait()
	return c, s
}

func TestServersReportWhatClientsProve(t *testing.T) {
	c, s := meet(t, curveClient, curveServer, 0, 0)
	require.NoError(t, errors.Join(c.err, s.err))
	assert.Equal(t, "::"+clientKey.Public().String(), s.User)
	assert.Equal(t, zmtp.Metadata{SocketType: "DEALER", Identity: "CURVE"}, c.Peer)
	assert.NotContains(t, string(c.written), "DEALER")

	c, s = meet(t, security.PlainClient{User: "ann", Password: "pw"}, security.PlainServer{}, 0, 0)
	require.NoError(t, errors.Join(c.err, s.err))
	assert.Contains(t, s.User, "ann:pw:")
}

func TestTwoOfTheSameSideAreToldSo(t *testing.T) {
	for _, m := range []security.Mechanism{curveClient, curveServer, security.PlainClient{}, security.PlainServer{}} {
		c, s := meet(t, m, m, 0, 0)
		assert.ErrorIs(t, errors.Join(c.err, s.err), socket.ErrIncompatible)
	}
}

func TestAnyAlteredByteOfACurveHandshakeIsRefused(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		c, s := meet(t, curveClient, curveServer, 0, 0)
		const padding = zmtp.GreetingSize + 2 + 8 // of HELLO, which nothing covers
		for at := zmtp.GreetingSize; at < len(c.written); at += 3 {
			if at < padding || at >= padding+72 {
				_, server := meet(t, curveClient, curveServer, at, 0)
				// The first byte of each frame is flags, of which MORE means nothing here.
				assert.True(t, server.err != nil || c.written[at]&zmtp.Command != 0 && (at == zmtp.GreetingSize || at == zmtp.GreetingSize+202), "client's byte %d", at)
			}
		}
		for at := zmtp.GreetingSize + 1; at < len(s.written); at += 3 {
			client, _ := meet(t, curveClient, curveServer, 0, at)
			assert.True(t, client.err != nil || at == zmtp.GreetingSize+170, "server's byte %d", at)
		}
	})
}

// playBack runs one side against a recording of the other.
func playBack(m security.Mechanism, recording []byte) (Result, error) {
	return Run(struct {
		io.Reader
		io.Writer
	}{bytes.NewReader(recording), io.Discard}, config(m))
}

func TestARecordedCurveHandshakeCannotBeReplayed(t *testing.T) {
	c, s := meet(t, curveClient, curveServer, 0, 0)
	_, err := playBack(curveServer, c.written)
	assert.ErrorContains(t, err, "not from this handshake")
	_, err = playBack(curveClient, s.written)
	assert.ErrorIs(t, err, socket.ErrRejected)
}

func TestOnlyAClientTakesErrorAsFinal(t *testing.T) {
	refusal := zmtp.AppendCommand(zmtp.Greeting{Mechanism: "CURVE"}.Append(nil), zmtp.Error, []byte{0})
	_, err := playBack(curveClient, refusal)
	assert.ErrorAs(t, err, new(RefusalError))
	_, err = playBack(curveServer, refusal)
	assert.ErrorIs(t, err, socket.ErrProtocol)
}

func TestAKeyOfLowOrderIsRefused(t *testing.T) {
	_, err := share(serverKey, make([]byte, keySize))
	assert.ErrorContains(t, err, "low order")
}

// FuzzHandshake plays arbitrary bytes to each side of each mechanism. No
// recording can pass for a CURVE peer, whose keys are new each time.
func FuzzHandshake(f *testing.F) {
	sides := []security.Mechanism{curveClient, curveServer, security.PlainClient{}, security.PlainServer{}, nil}
	for _, pair := range [][2]int{{0, 1}, {2, 3}} {
		c, s := meet(f, sides[pair[0]], sides[pair[1]], 0, 0)
		f.Add(s.written, uint8(pair[0]))
		f.Add(c.written, uint8(pair[1]))
	}
	f.Add([]byte("\xff\x00\x00\x00\x00\x00\x00\x00\x01\x7f\x01\x05\x00\x01a"), uint8(4))
	f.Fuzz(func(t *testing.T, input []byte, side uint8) {
		m := sides[int(side)%len(sides)]
		if _, err := playBack(m, input); Name(m) == "CURVE" {
			require.Error(t, err)
		}
	})
}

// FuzzCurveInitiate goes where a recording cannot: it is a client that has the
// session's key, and puts arbitrary bytes in the box of INITIATE.
func FuzzCurveInitiate(f *testing.F) {
	public := clientKey.Public()
	f.Add(slices.Concat(public[:], make([]byte, vouchSize), zmtp.Metadata{SocketType: "REQ"}.Append(nil)))
	f.Fuzz(func(t *testing.T, boxed []byte) {
		near, far := net.Pipe()
		defer near.Close()
		refused := make(chan error)
		go func() {
			h := &handshake{Config: config(curveServer), conn: far}
			err := h.curveServer(curveServer)
			_ = far.Close()
			refused <- err
		}()
		h, server := &handshake{conn: near}, serverKey.Public()
		toServer, err := share(clientKey, server[:])
		require.NoError(t, err)
		require.NoError(t, h.send(hello, []byte{1, 0}, make([]byte, 72), public[:], toServer.seal(helloNonce, counter(1), make([]byte, 64))))
		data, err := h.expect(welcome)
		require.NoError(t, err)
		plain, _ := toServer.open(welcomeNonce, data, 0)
		session, err := share(clientKey, plain[:keySize])
		require.NoError(t, err)
		_ = h.send(initiate, plain[keySize:], session.seal(initiateNonce, counter(2), boxed))
		require.Error(t, <-refused, "no vouch can be made up")
	})
}
