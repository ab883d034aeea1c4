package pattern_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
)

const anyWS = "ws://127.0.0.1:*"

// browserScript speaks the bare subprotocol, and fragments a message as browsers do.
const browserScript = `
const ws = new (require("ws"))(process.argv[1], "ZWS2.0");
const got = [];
ws.on("open", () => { ws.send(Buffer.from("\0tab")); ws.ping("hi"); });
ws.on("pong", payload => {
	got.push("pong " + payload);
	ws.send(Buffer.alloc(100001, "x").fill(0, 0, 1), { fin: false });
	ws.send(Buffer.from("yz"));
});
ws.on("message", data => { if (data.length > 1) { got.push(data.length + " " + data.subarray(-3)); ws.close(); } });
ws.on("close", status => console.log(got.join(), status));
`

func TestAJavaScriptClientIsServedAndClosesInGoodOrder(t *testing.T) {
	node := testenv.Node(t, "ws")
	router := open(t, pattern.NewRouter, defaults)
	cmd := exec.CommandContext(patient(t), node, "-e", browserScript, bind(t, router, anyWS))
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, t.Output()
	require.NoError(t, cmd.Start())
	m := recv(t, router)
	assert.Equal(t, "tab", string(m.Frames[0]))
	assert.NoError(t, router.Send(patient(t), m.Frames...))
	require.NoError(t, cmd.Wait())
	assert.Equal(t, "pong hi,100003 xyz 1000\n", out.String())
}

func TestShutdownOverWebSocketLosesNothing(t *testing.T) {
	push, pull := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, defaults)
	link(t, anyWS, pull, push)
	done := spawn(t, func() {
		sendNumbered(t, push, 0, 2000, 10_000)
		assert.NoError(t, push.Shutdown(patient(t)))
	})
	expectNumbered(t, pull, 0, 2000)
	<-done
}

// BenchmarkWebSocket streams in both directions, since only a client masks its frames.
func BenchmarkWebSocket(b *testing.B) {
	for _, size := range []int{64, 1 << 10, 1 << 20} {
		body := make([]byte, size)
		for _, sender := range []string{"client", "server"} {
			b.Run(fmt.Sprintf("from-%s-%d", sender, size), func(b *testing.B) {
				push, pull := open(b, pattern.NewPush, defaults), open(b, pattern.NewPull, defaults)
				if sender == "client" {
					link(b, anyWS, pull, push)
				} else {
					link(b, anyWS, push, pull)
				}
				ctx := b.Context()
				b.SetBytes(int64(size))
				benchmarkStream(b, func(int) error { return push.Send(ctx, body) }, pull)
			})
		}
	}
	b.Run("round-trip", func(b *testing.B) {
		req, rep := open(b, pattern.NewReq, defaults), open(b, pattern.NewRep, defaults)
		link(b, anyWS, rep, req)
		serve(b, rep, echo)
		ctx, body := b.Context(), make([]byte, 64)
		for b.Loop() {
			if _, err := req.Request(ctx, body); err != nil {
				b.Fatal(err)
			}
		}
	})
}
