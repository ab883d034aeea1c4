package jmstrace

import (
	"bufio"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/trace"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/config"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/stomp"
)

// The context of a client in another language.
const (
	foreignTrace   = "5ce1a0000000000000000000000000ab"
	foreignParent  = "00-" + foreignTrace + "-00000000000000cd-01"
	foreignHeaders = "traceparent:" + foreignParent + "\ntracestate:shop=7\nbaggage:tenant=acme\n"
)

// listen returns the address of a STOMP listener for n.
func listen(t *testing.T, n *jms.Node) string {
	l, err := stomp.Listen(n, stomp.Config{Bind: []string{"127.0.0.1:0"}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	return strings.TrimPrefix(l.Endpoints()[0], "tcp://")
}

// dial connects to a STOMP listener, writes frames, and returns the first MESSAGE or RECEIPT.
func dial(t *testing.T, address string, frames ...string) string {
	conn, err := net.Dial("tcp", address)
	require.NoError(t, err)
	defer conn.Close()
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	for _, frame := range append([]string{"CONNECT\naccept-version:1.2\n"}, frames...) {
		_, err = fmt.Fprint(conn, frame, "\n\x00")
		require.NoError(t, err)
	}
	for in := bufio.NewReader(conn); ; {
		frame, err := in.ReadString(0)
		require.NoError(t, err)
		frame = strings.TrimSpace(frame)
		if !strings.HasPrefix(frame, "CONNECTED") {
			require.Regexp(t, "^(MESSAGE|RECEIPT)", frame)
			return frame
		}
	}
}

// eachGateway runs a test with a gateway that has a Tracer, and with one that has none.
func eachGateway(t *testing.T, test func(t *testing.T, r *recording, gateway jms.Config)) {
	for _, traced := range []bool{false, true} {
		t.Run(fmt.Sprint("traced=", traced), func(t *testing.T) {
			r, cfg := record(), jms.Config{Bind: "inproc://*"}
			if traced {
				cfg.Tracer = New(r.cfg)
			}
			test(t, r, cfg)
		})
	}
}

func assertForeign(handled context.Context, t *testing.T) {
	t.Helper()
	span := trace.SpanContextFromContext(handled)
	assert.Equal(t, []string{foreignTrace, "shop=7", "acme"}, []string{span.TraceID().String(), span.TraceState().String(), tenantOf(handled)})
}

func TestSTOMPClientsTraceReachesAHandler(t *testing.T) {
	eachGateway(t, func(t *testing.T, r *recording, cfg jms.Config) {
		home := openHome(t, cfg)
		address, worker := listen(t, home), open(t, jms.Config{Peers: home.Endpoints(), Tracer: New(r.cfg)})
		dial(t, address, "SEND\ndestination:/queue/orders\nreceipt:1\n"+foreignHeaders)
		assertForeign(handleOne(t, worker, orders, nil), t)
		dial(t, address, "BEGIN\ntransaction:t\n", "SEND\ndestination:/queue/orders\ntransaction:t\n"+foreignHeaders, "COMMIT\ntransaction:t\nreceipt:1\n")
		assertForeign(handleOne(t, worker, orders, nil), t)
	})
}

func TestSendersTraceReachesASTOMPClient(t *testing.T) {
	eachGateway(t, func(t *testing.T, r *recording, cfg jms.Config) {
		home := openHome(t, cfg)
		ctx, caller := r.caller(t)
		require.NoError(t, open(t, jms.Config{Peers: home.Endpoints(), Tracer: New(r.cfg)}).Send(ctx, orders, codec.Text("a")))
		frame := dial(t, listen(t, home), "SUBSCRIBE\nid:1\ndestination:/queue/orders\n")
		assert.Contains(t, frame, fmt.Sprintf("\ntraceparent:00-%s-%s-01\n", caller.TraceID(), idOf(r.span(t, "send orders"))))
		assert.Contains(t, frame, "\nbaggage:tenant=acme\n")
	})
}

func TestTraceCrossesABridgeBothWays(t *testing.T) {
	eachGateway(t, func(t *testing.T, r *recording, cfg jms.Config) {
		near, far := openHome(t, cfg), openHome(t, cfg)
		opening, _ := r.caller(t) // which is no part of any message's trace
		b, err := stomp.OpenBridge(opening, near, gateway.Config{
			Name: "far", URL: "stomp://" + listen(t, far),
			Out: []gateway.Out{{From: orders, To: "/queue/orders"}}, In: []gateway.In{{From: "/queue/invoices", To: invoices}},
		})
		require.NoError(t, err)
		defer b.Close()

		dial(t, listen(t, near), "SEND\ndestination:/queue/orders\nreceipt:1\n"+foreignHeaders)
		worker := open(t, jms.Config{Peers: far.Endpoints(), Tracer: New(r.cfg)})
		handleOne(t, worker, orders, func(ctx context.Context, _ *jms.Delivery) error { return worker.Send(ctx, invoices, codec.Text("x")) })
		assertForeign(handleOne(t, open(t, jms.Config{Peers: near.Endpoints(), Tracer: New(r.cfg)}), invoices, nil), t)
	})
}

func TestNodeFromAFileTakesATracer(t *testing.T) {
	r, path := record(), filepath.Join(t.TempDir(), "node.toml")
	require.NoError(t, os.WriteFile(path, []byte("[queues.orders]\n"), 0o600))
	f, err := config.Load(path)
	require.NoError(t, err)
	service, err := f.Open(config.Options{Node: jms.Config{Tracer: New(r.cfg)}})
	require.NoError(t, err)
	defer service.Close()
	require.NoError(t, service.Node().Send(soon(t), orders, codec.Text("a")))
	r.span(t, "send orders")
}
