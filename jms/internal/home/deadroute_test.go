package home

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func (p *testPeer) declare(res wire.Resources) {
	p.t.Helper()
	require.Nil(p.t, only(p.t, wire.Reply, p.send(wire.Op{Kind: wire.Declare, ID: 1, Resources: &res})).Error)
}

func TestHeadersExchangeRoutesADeadLetterByItsFirstAndLastDeaths(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		h := openHome(t, newDisk())
		p := connect(t, h, wire.Greeting{Node: "a"})
		res := wire.Resources{
			Queues: []wire.Queue{
				{Name: "orders", MaxLength: -1, DeadLetterExchange: "next"},
				{Name: "wait", MaxAge: -1, DeadLetterExchange: "causes"},
			},
			Exchanges: []wire.Exchange{{Name: "next", Kind: wire.Fanout}, {Name: "causes", Kind: wire.Headers}},
			Bindings:  []wire.Binding{{Exchange: "next", Queue: "wait"}},
		}
		want := map[string]int64{
			"x-first-death-queue=orders": 1, "x-first-death-reason=maxlen": 1, "x-first-death-exchange=": 1, "x-first-death-reason=expired": 0,
			"x-last-death-queue=wait": 1, "x-last-death-reason=expired": 1, "x-last-death-exchange=next": 1, "x-last-death-queue=orders": 0,
		}
		for name := range want {
			property, value, _ := strings.Cut(name, "=")
			res.Queues = append(res.Queues, wire.Queue{Name: name})
			res.Bindings = append(res.Bindings, wire.Binding{Exchange: "causes", Queue: name, Match: []wire.Condition{{Property: property, Value: value}}})
		}
		p.declare(res)
		p.send(sendOp(t, "s", 1, "tea"))
		for name, messages := range want {
			assert.Equal(t, messages, statsOf(h, name).Messages, name)
		}
	})
}

// A link refuses a message that has grown to over twice the limit of what can be sent.
func TestDeadLetterDoesNotGrowWithWhatItsSenderPutInItsRoute(t *testing.T) {
	padding := strings.Repeat(" ", 1<<20)
	for name, change := range map[string]func(*codec.Message){
		"key":         func(m *codec.Message) { m.RoutingKey = strings.Repeat("é\x01", 1<<18) },
		"destination": func(m *codec.Message) { m.Destination += padding },
		"further key": func(m *codec.Message) { m.SetProperty(wire.KeysProperty, codec.StringValue(`["`+padding[:1<<19]+`"]`)) },
	} {
		for _, q := range []wire.Queue{{DeadLetters: "dead"}, {DeadLetterExchange: "all"}} {
			testenv.Bubble(t, func(t *testing.T) {
				p := connect(t, openHome(t, newDisk()), wire.Greeting{Node: "a"})
				q.Name, q.MaxLength = "orders", -1
				p.declare(wire.Resources{
					Queues:    []wire.Queue{q, {Name: "dead"}},
					Exchanges: []wire.Exchange{{Name: "all", Kind: wire.Fanout}},
					Bindings:  []wire.Binding{{Exchange: "all", Queue: "dead"}},
				})
				sent := envelope(t, "tea", change)
				p.send(wire.Op{Kind: wire.Send, Stream: "s", Seq: 1, Payloads: [][]byte{sent}})
				page := only(t, wire.Reply, p.send(wire.Op{Kind: wire.Browse, ID: 1, Destination: "queue:dead"}))
				require.Equal(t, []string{"tea"}, texts(t, page), name)
				assert.Less(t, len(page.Payloads[0]), len(sent)+16<<10, name)
			})
		}
	}
}
