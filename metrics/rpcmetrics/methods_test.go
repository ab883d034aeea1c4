package rpcmetrics

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/metrics/internal/collect"
	"github.com/skeinmq/skein/pattern/rpc"
)

// callUnknown calls a method that the server does not have.
func (p pair) callUnknown(t *testing.T, name string) {
	_, err := rpc.Method[int, int]{Name: name}.Call(t.Context(), p.client, 0)
	assert.Error(t, err)
}

func TestMethodsPastTheLimitShareALabel(t *testing.T) {
	p := newPair(t, rpc.ServerConfig{})
	p.callUnknown(t, "first")
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for i := range collect.MaxLabels - 1 + 50 {
				p.callUnknown(t, fmt.Sprint("m", i))
			}
		})
	}
	callers.Wait()
	p.callUnknown(t, "first")

	assert.Len(t, scrape(t, p.clients, "skein_rpc_client_calls_in_flight"), collect.MaxLabels+1)
	assert.Subset(t, scrape(t, p.clients, "skein_rpc_client_calls_total"), series{
		"unimplemented unary first": 2, "unimplemented unary m0": 4, "unimplemented unary ~other": 4 * 50,
	})
	assert.Equal(t, series{"unary rpc.Unknown": 0}, scrape(t, p.servers, "skein_rpc_server_calls_in_flight"), "callers cannot give a server series")
}

func TestAMethodsLabelIsShortAndValid(t *testing.T) {
	p, longest := newPair(t, rpc.ServerConfig{}), strings.Repeat("x", maxName)
	for _, name := range []string{"a\xff", "a\xfe", longest, longest + "x"} {
		p.callUnknown(t, name)
	}
	assert.Equal(t, series{"unary a\uFFFD": 0, "unary " + longest: 0, "unary ~other": 0}, scrape(t, p.clients, "skein_rpc_client_calls_in_flight"))
}
