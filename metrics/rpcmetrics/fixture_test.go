package rpcmetrics

import (
	"context"
	"iter"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/pattern/rpc"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	// fail ends with the code that it is given, and wait with its context.
	fail  = rpc.Method[rpc.Code, struct{}]{Name: "Fail"}
	wait  = rpc.Method[struct{}, struct{}]{Name: "Wait"}
	count = rpc.ServerStream[int, int]{Name: "Count"}
	sum   = rpc.ClientStream[int, int]{Name: "Sum"}
	evens = rpc.BidiStream[int, int]{Name: "Evens"}
)

// A pair is a client and its server, each measured under the name "test".
type pair struct {
	client           *rpc.Client
	server           *rpc.Server
	clients, servers *Collector
}

func newPair(tb testing.TB, cfg rpc.ServerConfig) pair {
	p := pair{clients: Client("test"), servers: Server("test")}
	cfg.Interceptors = append([]rpc.Interceptor{p.servers.Intercept}, cfg.Interceptors...)
	p.server = rpc.NewServer(cfg)
	p.client = rpc.NewClient(rpc.ClientConfig{Interceptors: []rpc.Interceptor{p.clients.Intercept}})
	tb.Cleanup(func() { _, _ = p.client.Close(), p.server.Close() })
	handleAll(p.server)
	endpoint, err := p.server.Bind("inproc://*")
	require.NoError(tb, err)
	require.NoError(tb, p.client.Connect(endpoint))
	require.NoError(tb, p.client.WaitPeers(tb.Context(), 1))
	return p
}

func handleAll(s *rpc.Server) {
	fail.Handle(s, func(_ context.Context, code rpc.Code) (none struct{}, err error) {
		if code != rpc.OK {
			err = rpc.Errorf(code, "as asked")
		}
		return none, err
	})
	wait.Handle(s, func(ctx context.Context, none struct{}) (struct{}, error) {
		<-ctx.Done()
		return none, ctx.Err()
	})
	count.Handle(s, func(_ context.Context, n int, send func(int) error) (err error) {
		for i := 0; i < n && err == nil; i++ {
			err = send(i)
		}
		return err
	})
	sum.Handle(s, func(_ context.Context, items iter.Seq2[int, error]) (total int, err error) {
		for n, err := range items {
			if err != nil {
				return 0, err
			}
			total += n
		}
		return total, nil
	})
	evens.Handle(s, func(_ context.Context, items iter.Seq2[int, error], send func(int) error) error {
		for n, err := range items {
			if err == nil && n%2 == 0 {
				err = send(n)
			}
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// series are one metric's values, by its labels' values between spaces. The label
// of the socket is left out, and a histogram's value is its sum.
type series map[string]float64

func scrape(t *testing.T, c prometheus.Collector, name string) series {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(c))
	families, err := registry.Gather()
	require.NoError(t, err)
	s := series{}
	for _, family := range families {
		if family.GetName() != name {
			continue
		}
		for _, m := range family.GetMetric() {
			var key []string
			for _, label := range m.GetLabel() {
				if label.GetName() != "socket" {
					key = append(key, label.GetValue())
				}
			}
			s[strings.Join(key, " ")] = m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return s
}
