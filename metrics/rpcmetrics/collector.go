package rpcmetrics

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/pattern/rpc"
)

// A Collector measures calls in [Collector.Intercept], and is a [prometheus.Collector]
// of what it has measured. [Client] and [Server] make one. It is safe for use by many
// goroutines.
//
// A method has series from its first call on. Methods after the first 1,000, and those
// whose names have over 200 bytes, share the label method="~other".
type Collector struct {
	server  bool
	methods *methodTable
}

// Client returns a collector for an [rpc.Client]. Its metrics are named
// skein_rpc_client_*, and have the label socket="name". Clients in one registry need
// different names.
func Client(name string) *Collector {
	return &Collector{methods: newMethodTable(newVectors("client", name))}
}

// Server is like [Client], for an [rpc.Server]. Its metrics are named
// skein_rpc_server_*.
func Server(name string) *Collector {
	return &Collector{server: true, methods: newMethodTable(newVectors("server", name))}
}

// Intercept is an [rpc.Interceptor]. Put it before any interceptor that may refuse a
// call, so that it counts those calls too.
func (c *Collector) Intercept(ctx context.Context, call *rpc.Call, next func(context.Context) error) error {
	m := c.methods.find(call.Method, call.Kind)
	sends, receives := c.streams(call.Kind)
	if sends {
		call.OnSend(m.countSent)
	}
	if receives {
		call.OnReceive(m.countReceived)
	}

	m.inFlight.Inc()
	start := time.Now()
	// The body of a caller's loop runs inside next, so a panic that the program
	// recovers from can pass through here. The call must still end.
	code := rpc.Internal
	defer func() { m.end(code, time.Since(start)) }()
	err := next(ctx)
	code = rpc.CodeOf(err)
	return err
}

// streams reports whether this side sends a stream in a call, and whether it receives
// one. A single request or reply is not an item.
func (c *Collector) streams(kind rpc.Kind) (sends, receives bool) {
	fromClient := kind == rpc.KindClientStream || kind == rpc.KindBidiStream
	fromServer := kind == rpc.KindServerStream || kind == rpc.KindBidiStream
	if c.server {
		return fromServer, fromClient
	}
	return fromClient, fromServer
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, vector := range c.methods.vectors.all() {
		vector.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, vector := range c.methods.vectors.all() {
		vector.Collect(out)
	}
}
