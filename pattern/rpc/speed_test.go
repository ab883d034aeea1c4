package rpc_test

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern/rpc"
)

// These have both sides in one process, to show allocations and profiles. The
// figures of the manual are from bench/peers.

type order struct {
	ID, Customer, Part string
	Count, Cents       int64
}

var anOrder = order{"order-0000000001", "customer-0001", "bolt-0001", 12, 3000}

func BenchmarkCall(b *testing.B) {
	for _, callers := range []int{1, 64} {
		b.Run(strconv.Itoa(callers), func(b *testing.B) {
			s, place := serveAt(b, anyTCP, rpc.ServerConfig{}), rpc.Method[order, order]{Name: "shop.Place"}
			place.Handle(s.Server, func(_ context.Context, o order) (order, error) { return o, nil })
			c := dial(b, rpc.ClientConfig{}, s)
			b.ReportAllocs()
			b.ResetTimer()
			var made atomic.Int64
			var calling sync.WaitGroup
			for range callers {
				calling.Go(func() {
					for made.Add(1) <= int64(b.N) {
						ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
						_, err := place.Call(ctx, c, anOrder)
						cancel()
						if err != nil {
							assert.NoError(b, err)
							return
						}
					}
				})
			}
			calling.Wait()
		})
	}
}

func BenchmarkServerStream(b *testing.B) {
	s, orders := serveAt(b, anyTCP, rpc.ServerConfig{}), rpc.ServerStream[int, order]{Name: "shop.Orders"}
	orders.Handle(s.Server, func(_ context.Context, n int, send func(order) error) (err error) {
		for ; n > 0 && err == nil; n-- {
			err = send(anOrder)
		}
		return err
	})
	c := dial(b, rpc.ClientConfig{}, s)
	b.ReportAllocs()
	b.ResetTimer()
	for _, err := range orders.Call(b.Context(), c, b.N) {
		if err != nil {
			require.NoError(b, err)
		}
	}
}
