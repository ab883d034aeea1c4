package interop

// These tests use libzmq's sockets with no client around them.

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
)

func TestTheProtocolPagesSampleCallsAServer(t *testing.T) {
	page, err := os.ReadFile(filepath.Join(testenv.Root(), "docs", "call-protocol.md"))
	require.NoError(t, err)
	_, sample, _ := strings.Cut(string(page), "```python")
	sample, _, _ = strings.Cut(sample, "```")

	s, addr := startServer(t, rpc.ServerConfig{})
	type order struct{ Item string }
	rpc.Method[order, string]{Name: "shop.Place"}.Handle(s, func(ctx context.Context, o order) (string, error) {
		deadline, _ := ctx.Deadline()
		assert.WithinRange(t, deadline, time.Now(), time.Now().Add(2*time.Second))
		return o.Item + " is coming", nil
	})
	startPython(t, `
req = stock(zmq.REQ)
req.connect(args[0])
`+sample+`
print(version, header, properties, kind, body)
`, addr).expect("1 {} {} object tea is coming")
}

func TestAStockReqIsToldWhyItsCallFailed(t *testing.T) {
	_, addr := startServer(t, rpc.ServerConfig{})
	startPython(t, `
req = stock(zmq.REQ)
req.connect(args[0])

def ask(request):
    req.send(request)
    return msgpack.unpackb(req.recv())

def request(method, properties={}):
    return msgpack.packb([1, {"type": method}, properties, "none", None])

for sent, code, text in [
    (request("absent"), "unimplemented", 'no method "absent"'),
    (b"not an envelope", "invalid_argument", "bad request"),
    (request("echoes"), "unimplemented", "bidi_stream"),
    (request("echoes", {"rpc.kind": "bidi_stream"}), "unimplemented", "said hello"),
]:
    _, header, properties, kind, _ = reply = ask(sent)
    assert text in header["error"], reply
    assert (properties, kind) == ({"error_code": code, "rpc.unhandled": True}, "none"), reply

reply = ask(request("fail"))
assert reply == [1, {"error": "no soup"}, {"error_code": "not_found"}, "object", {"left": 3}], reply
`, addr).succeeds()
}

func TestAStockDealerHasManyCallsInFlight(t *testing.T) {
	const calls = 500
	s, addr := startServer(t, rpc.ServerConfig{})
	var started atomic.Int32
	all := make(chan struct{})
	rpc.Method[int, int]{Name: "square"}.Handle(s, func(ctx context.Context, n int) (int, error) {
		if started.Add(1) == calls {
			close(all)
		}
		select {
		case <-all:
		case <-ctx.Done():
		}
		return n * n, nil
	})
	startPython(t, `
dealer, calls = stock(zmq.DEALER), range(int(args[1]))
dealer.connect(args[0])
for n in calls:
    dealer.send_multipart([b"%d" % n, b"", msgpack.packb([1, {"type": "square"}, {}, "object", n])])
replies = {int(id): msgpack.unpackb(reply)[4] for id, _, reply in (dealer.recv_multipart() for _ in calls)}
assert replies == {n: n * n for n in calls}, replies
`, addr, strconv.Itoa(calls)).succeeds()
}

func TestAClientCallsAStockRepButCannotStream(t *testing.T) {
	server := startPython(t, `
rep = stock(zmq.REP)
rep.bind("tcp://127.0.0.1:*")
print(rep.last_endpoint.decode())
for count in itertools.count(1):
    _, header, properties, _, body = msgpack.unpackb(rep.recv())
    if header["type"] == "greet" and header["timeout"] > 0:
        rep.send(msgpack.packb([1, {}, {"count": count}, "object", f"{properties['greeting']}, {body}"]))
    else:
        rep.send(msgpack.packb([1, {"error": "no soup"}, {"error_code": "not_found"}, "object", {"left": 3}]))
`)
	client, ctx := rpc.NewClient(rpc.ClientConfig{}), testContext(t)
	defer client.Close()
	require.NoError(t, client.Connect(server.line()))

	var streamErrors []error
	for _, err := range (rpc.ServerStream[int, int]{Name: "watch"}).Call(ctx, client, 1) {
		streamErrors = append(streamErrors, err)
	}
	for _, err := range (rpc.BidiStream[int, int]{Name: "chat"}).Call(ctx, client, rpc.Items(slices.Values([]int{1}))) {
		streamErrors = append(streamErrors, err)
	}
	_, err := rpc.ClientStream[int, int]{Name: "sum"}.Call(ctx, client, rpc.Items(slices.Values([]int{1})))
	require.Len(t, streamErrors, 2)
	for _, err := range append(streamErrors, err) {
		assert.Equal(t, rpc.Unimplemented, rpc.CodeOf(err))
		assert.ErrorIs(t, err, rpc.ErrNotHandled)
		assert.ErrorContains(t, err, "stream")
	}

	var sent, got rpc.Metadata
	sent.Set("greeting", "hello")
	greeting, err := rpc.Method[string, string]{Name: "greet"}.Call(ctx, client, "Ada", rpc.WithMetadata(sent), rpc.ReplyMetadata(&got))
	require.NoError(t, err)
	assert.Equal(t, "hello, Ada", greeting)
	assert.Equal(t, "1", got.Get("count"), "the server was sent a stream's request")

	_, err = rpc.Method[string, string]{Name: "order"}.Call(ctx, client, "soup")
	assert.EqualError(t, err, "order: not_found: no soup")
	left, _ := rpc.Detail[int]{Name: "left"}.From(err)
	assert.Equal(t, 3, left)
}
