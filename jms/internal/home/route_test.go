package home

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// BenchmarkRoute measures the way from an envelope's bytes to its queues, through
// a topic exchange. Each binding has a queue of its own, and each key matches one.
func BenchmarkRoute(b *testing.B) {
	for _, c := range []struct{ bindings, used int }{{100, 100}, {100_000, 100}, {100_000, 100_000}} {
		b.Run(fmt.Sprintf("%d bindings, %d in use", c.bindings, c.used), func(b *testing.B) {
			h, err := Open(Config{})
			require.NoError(b, err)
			defer h.Close()
			res := &wire.Resources{Exchanges: []wire.Exchange{{Name: "events", Kind: wire.Topic}}}
			for i := range c.bindings {
				key := fmt.Sprintf([]string{"site%d.device%d.*", "site%d.device%d.#", "*.device%[2]d.power"}[i%3], i%97, i)
				res.Queues = append(res.Queues, wire.Queue{Name: fmt.Sprint(i)})
				res.Bindings = append(res.Bindings, wire.Binding{Exchange: "events", Queue: fmt.Sprint(i), Key: key})
			}
			require.NoError(b, h.turn(func() { err = h.declare(res) }))
			require.NoError(b, err)

			random := rand.New(rand.NewPCG(1, 2))
			envelopes := make([][]byte, 1<<17)
			for i := range envelopes {
				m, device := codec.Text("21.5"), random.IntN(c.used)
				m.Destination, m.RoutingKey = "exchange:events", fmt.Sprintf("site%d.device%d.power", device%97, device)
				envelopes[i], err = codec.Marshal(m)
				require.NoError(b, err)
			}
			for i := 0; b.Loop(); i++ {
				m, _ := codec.Unmarshal(envelopes[i%len(envelopes)])
				p := incoming{message: *m, destination: m.Destination}
				_ = p.findKey()
				if queues, _ := h.route(&p, ""); len(queues) != 1 {
					b.Fatalf("%s reached %d queues", p.key, len(queues))
				}
			}
		})
	}
}

// BenchmarkChainChange measures a binding between exchanges, and one to an ordered queue
// at the end of a chain, as each is made and deleted beside many others.
func BenchmarkChainChange(b *testing.B) {
	for _, queues := range []int{100, 100_000} {
		h, err := Open(Config{})
		require.NoError(b, err)
		res := &wire.Resources{
			Queues:    []wire.Queue{{Name: "last", Ordered: true}},
			Exchanges: []wire.Exchange{{Name: "first", Kind: wire.Direct}, {Name: "second", Kind: wire.Direct}, {Name: "other", Kind: wire.Direct}},
			Bindings:  []wire.Binding{{Exchange: "first", ToExchange: "second"}},
		}
		for i := range queues {
			res.Queues = append(res.Queues, wire.Queue{Name: fmt.Sprint(i), Ordered: true})
			res.Bindings = append(res.Bindings, wire.Binding{Exchange: "second", Queue: fmt.Sprint(i)})
		}
		require.NoError(b, h.turn(func() { require.NoError(b, h.declare(res)) }))
		for _, binding := range []wire.Binding{{Exchange: "first", ToExchange: "other"}, {Exchange: "second", Queue: "last"}} {
			b.Run(fmt.Sprintf("%s beside %d queues", binding.Target(), queues), func(b *testing.B) {
				for b.Loop() {
					require.NoError(b, h.turn(func() { h.bind(binding) }))
					require.NoError(b, h.turn(func() { require.NoError(b, h.unbind([]wire.Binding{binding})) }))
				}
			})
		}
		require.NoError(b, h.Close())
	}
}
