package interop

// These tests run examples/rpcpython/client.py against an rpc.Server.

import (
	"context"
	"iter"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern/rpc"
)

func TestPythonCallsWithMetadataAndGetsErrorsWithDetails(t *testing.T) {
	s, addr := startServer(t, rpc.ServerConfig{})
	rpc.Method[struct{}, bool]{Name: "describe"}.Handle(s, func(ctx context.Context, _ struct{}) (bool, error) {
		call := rpc.CallOf(ctx)
		call.ReplyMetadata = call.Metadata
		_, timed := ctx.Deadline()
		return timed, nil
	})
	startPython(t, `
client = Client(args[0])
now = datetime.datetime.now(datetime.timezone.utc)
for value in [0, "", {"a": [2**63 - 1, 2.5, b"\xff", None, now]}, {1: "one"}, bytes(1_000_000)]:
    assert client.call("echo", value) == value, value

sent, got = {"region": "eu", "n": 5}, {}
assert client.call("describe", metadata=sent, reply_metadata=got, timeout=30) is True
assert got == sent, got
assert client.call("describe") is False

e = failure(client.call, "fail")
assert (e.code, e.message, e.details, e.unhandled) == ("not_found", "no soup", {"left": 3}, False), vars(e)
e = failure(client.client_stream, "absent", [1])
assert (e.code, e.unhandled) == ("unimplemented", True), vars(e)
`, addr).succeeds()
}

// The test streams enough small items to fill several windows, items whose envelopes are
// just under and over the size of one part and of two, and one item that is several windows long.
const pythonItems = `
sizes = [300] * 2_000 + [*range(65_515, 65_540), *range(131_050, 131_075), 1_000_000, 0]
items = [(b"%d " % n * size)[:size] for n, size in enumerate(sizes)]
`

func TestPythonStreamsManyWindowsAndPartsEachWay(t *testing.T) {
	for _, r := range []role{null, curveServer} {
		t.Run(string(r), func(t *testing.T) {
			s, addr := startServer(t, rpc.ServerConfig{Socket: r.config(valid)})
			rpc.ServerStream[[][]byte, []byte]{Name: "split"}.Handle(s, func(_ context.Context, items [][]byte, send func([]byte) error) error {
				for _, item := range items {
					if err := send(item); err != nil {
						return err
					}
				}
				return nil
			})
			rpc.ClientStream[[]byte, [][]byte]{Name: "collect"}.Handle(s, func(_ context.Context, items iter.Seq2[[]byte, error]) (all [][]byte, _ error) {
				for item, err := range items {
					if err != nil {
						return nil, err
					}
					all = append(all, item)
				}
				return all, nil
			})
			args := []string{addr}
			if r == curveServer {
				args = append(args, valid.server.Public().String(), valid.client.Public().String(), valid.client.Z85())
			}
			startPython(t, pythonItems+`
client = Client(args[0], **dict(zip(["curve_serverkey", "curve_publickey", "curve_secretkey"], map(str.encode, args[1:]))))
assert list(client.server_stream("split", items)) == items
assert client.client_stream("collect", items) == items
assert list(client.bidi_stream("echoes", items)) == items
assert list(client.bidi_stream("echoes", [])) == []

for one, other in zip(client.server_stream("split", items), client.bidi_stream("echoes", items), strict=True):
    assert one == other
`, args...).succeeds()
		})
	}
}

func TestPythonFailsAtOnceIfItIsNotAdmitted(t *testing.T) {
	_, addr := startServer(t, rpc.ServerConfig{Socket: plainServer.config(valid)})
	startPython(t, `
for options in [{}, {"plain_username": b"ada", "plain_password": b"wrong"}]:
    e = failure(Client(args[0], **options).call, "echo", 1)
    assert (e.code, e.unhandled) == ("unavailable", True), vars(e)
`, addr).succeeds()
}

func TestAPythonReaderThatStopsHoldsTheHandlerBack(t *testing.T) {
	// An item of 10,000 bytes costs a few bytes more than that, so the 27th uses up the first window.
	const itemSize, window, total = 10_000, 27, 200
	s, addr := startServer(t, rpc.ServerConfig{})
	var sent atomic.Int32
	full := make(chan struct{})
	rpc.ServerStream[struct{}, []byte]{Name: "flood"}.Handle(s, func(_ context.Context, _ struct{}, send func([]byte) error) error {
		for range total {
			if err := send(make([]byte, itemSize)); err != nil {
				return err
			}
			if sent.Add(1) == window {
				close(full)
			}
		}
		return nil
	})
	p := startPython(t, `
client = Client(args[0])
stream = client.server_stream("flood")
next(stream)
pause("stopped")
for n in range(100):  # these read the connection, and must not give the stream credit
    assert client.call("echo", n) == n
pause("called")
assert 1 + len(list(stream)) == int(args[1])
`, addr, strconv.Itoa(total))
	p.expect("stopped")
	await(t, full)
	p.resume()
	p.expect("called")
	assert.EqualValues(t, window, sent.Load())
	p.resume()
	p.succeeds()
}

func TestPythonsCancelEndsTheHandlersContext(t *testing.T) {
	s, addr := startServer(t, rpc.ServerConfig{})
	ended := make(chan error, 1)
	hang := func(ctx context.Context) error {
		<-ctx.Done()
		ended <- ctx.Err()
		return ctx.Err()
	}
	rpc.ServerStream[struct{}, int]{Name: "watch"}.Handle(s, func(ctx context.Context, _ struct{}, send func(int) error) error {
		assert.NoError(t, send(1))
		return hang(ctx)
	})
	rpc.ClientStream[int, int]{Name: "sum"}.Handle(s, func(ctx context.Context, _ iter.Seq2[int, error]) (int, error) { return 0, hang(ctx) })
	rpc.Method[struct{}, int]{Name: "hang"}.Handle(s, func(ctx context.Context, _ struct{}) (int, error) { return 0, hang(ctx) })

	// Python stays connected, since a lost connection would end the context too.
	p := startPython(t, `
client = Client(args[0])
for _ in client.server_stream("watch"):
    break
pause("left the loop")

try:
    client.client_stream("sum", (1 // n for n in (1, 0)))
except ZeroDivisionError:
    pause("the items failed")

pause(failure(client.call, "hang", timeout=0.5).code)
assert client.call("echo", 1) == 1
`, addr)
	for _, step := range []struct {
		line string
		want error
	}{{"left the loop", context.Canceled}, {"the items failed", context.Canceled}, {"deadline_exceeded", context.DeadlineExceeded}} {
		p.expect(step.line)
		assert.ErrorIs(t, await(t, ended), step.want, step.line)
		p.resume()
	}
	p.succeeds()
}

func TestPythonKeepsItsDeadlineWhenTheServerIsSilent(t *testing.T) {
	startPython(t, `
router = stock(zmq.ROUTER)
router.bind("tcp://127.0.0.1:*")
client = Client(router.last_endpoint.decode())
assert failure(client.call, "hang", timeout=0.5).code == "deadline_exceeded"
hello, request, cancel = (router.recv_multipart() for _ in range(3))
assert msgpack.unpackb(cancel[1])[1:3] == [{"type": "cancel"}, {"call": request[1], "expired": True}], cancel
`).succeeds()
}

func shutDown(t *testing.T, s *rpc.Server) <-chan error {
	ctx, done := testContext(t), make(chan error, 1)
	go func() { done <- s.Shutdown(ctx) }()
	return done
}

func TestPythonFinishesItsCallAfterAGoAwayAndMovesOn(t *testing.T) {
	first, firstAddr := startServer(t, rpc.ServerConfig{})
	_, secondAddr := startServer(t, rpc.ServerConfig{})
	started := make(chan struct{})
	rpc.Method[struct{}, string]{Name: "slow"}.Handle(first, func(context.Context, struct{}) (string, error) {
		close(started)
		<-first.Draining()
		return "done", nil
	})
	p := startPython(t, `
client = Client(*args)
assert client.call("slow") == "done"
assert client.call("address") == args[1]
`, firstAddr, secondAddr)
	await(t, started)
	require.NoError(t, await(t, shutDown(t, first)))
	p.succeeds()
}

func TestPythonKeepsItsStreamAfterAGoAwayAndResendsWhatCrossedIt(t *testing.T) {
	first, firstAddr := startServer(t, rpc.ServerConfig{})
	_, secondAddr := startServer(t, rpc.ServerConfig{})
	release := make(chan struct{})
	rpc.ServerStream[struct{}, []byte]{Name: "watch"}.Handle(first, func(ctx context.Context, _ struct{}, send func([]byte) error) error {
		assert.NoError(t, send([]byte("first")))
		select {
		case <-release:
		case <-ctx.Done():
		}
		return send(make([]byte, 1_000_000))
	})
	p := startPython(t, `
client = Client(*args)
# Items and parts are numbered too, and signals are not.
assert len(list(client.bidi_stream("echoes", [1, bytes(500_000)]))) == 2
stream = client.server_stream("watch")
assert next(stream) == b"first"
leaving = client._connection.socket

class Crossing(dict):
    """Is packed after the client has looked for a go-away, and waits for one."""
    def items(self):
        if client._connection.socket is leaving:
            print("sending")
            leaving.poll()
        return super().items()

assert client.call("address", Crossing()) == args[1]
print("resent")
assert list(stream) == [bytes(1_000_000)]
assert leaving.closed
`, firstAddr, secondAddr)
	p.expect("sending")
	done := shutDown(t, first)
	p.expect("resent")
	close(release)
	p.succeeds()
	require.NoError(t, await(t, done))
}

func TestPythonReadsWhatAServerSentBeforeItClosed(t *testing.T) {
	s, addr := startServer(t, rpc.ServerConfig{})
	rpc.ServerStream[struct{}, int]{Name: "count"}.Handle(s, func(_ context.Context, _ struct{}, send func(int) error) (err error) {
		for n := 0; n < 3000 && err == nil; n++ {
			err = send(n)
			if n == 0 {
				<-s.Draining()
			}
		}
		return err
	})
	p := startPython(t, `
stream = Client(args[0]).server_stream("count")
pause(next(stream))
assert list(stream) == list(range(1, 3000))
`, addr)
	p.expect("0")
	require.NoError(t, await(t, shutDown(t, s)))
	p.resume()
	p.succeeds()
}

func TestPythonFailsTheCallsOfALostConnectionAndDoesNotRepeatThem(t *testing.T) {
	first, firstAddr := startServer(t, rpc.ServerConfig{})
	_, secondAddr := startServer(t, rpc.ServerConfig{})
	started, release := make(chan struct{}), make(chan struct{})
	rpc.Method[struct{}, int]{Name: "hang"}.Handle(first, func(context.Context, struct{}) (int, error) {
		close(started)
		select {
		case <-release: // and not the context's end, or an error might arrive before the connection is lost
		case <-t.Context().Done():
		}
		return 0, nil
	})
	p := startPython(t, `
client = Client(*args)
e = failure(client.call, "hang")
assert (e.code, e.unhandled) == ("unavailable", False), vars(e)
pause("lost")
assert client.call("address") == args[1]
e = failure(Client(args[0]).call, "address")
assert (e.code, e.unhandled) == ("unavailable", True), vars(e)
`, firstAddr, secondAddr)
	await(t, started)
	closed := make(chan error, 1)
	go func() { closed <- first.Close() }()
	p.expect("lost")
	close(release)
	require.NoError(t, await(t, closed))
	p.resume()
	p.succeeds()
}
