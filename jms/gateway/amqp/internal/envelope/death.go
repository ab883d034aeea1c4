package envelope

import (
	"slices"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// deathHeaders returns the headers that RabbitMQ gives a dead letter. o is m's origin, or
// zero if m has none.
func (o *origin) deathHeaders(m *codec.Message, deaths []wire.Death) protocol.Table {
	first := slices.IndexFunc(deaths, func(d wire.Death) bool { return d.First })
	if first < 0 {
		first = len(deaths) - 1
	}
	headers := protocol.Table{{Name: "x-death"}}
	entries := make([]protocol.Value, len(deaths))
	for i, d := range deaths {
		exchange, keys := o.routeOf(m, &d)
		entry := protocol.Table{
			{Name: "count", Value: protocol.Int(d.Count)},
			{Name: "reason", Value: protocol.String(d.Reason)},
			{Name: "queue", Value: protocol.String(Name(wire.QueuePrefix + d.Queue))},
			{Name: "time", Value: protocol.Timestamp(uint64(max(0, d.Time.Unix())))},
			{Name: "exchange", Value: protocol.String(exchange)},
			{Name: "routing-keys", Value: protocol.Array(keys...)},
		}
		summary := func(prefix string) {
			for _, name := range [...]string{"exchange", "queue", "reason"} {
				value, _ := entry.Get(name)
				headers = append(headers, protocol.Field{Name: prefix + name, Value: value})
			}
		}
		if i == first {
			summary("x-first-death-")
		}
		if i == 0 {
			summary("x-last-death-")
		}
		if i == first && o.Flags&protocol.HasExpiration != 0 {
			entry = slices.Insert(entry, 0, protocol.Field{Name: "original-expiration", Value: protocol.String(strconv.FormatInt(o.timeToLive(), 10))})
		}
		entries[i] = protocol.TableValue(entry)
	}
	headers[0].Value = protocol.Array(entries...)
	slices.SortFunc(headers, func(a, b protocol.Field) int { return strings.Compare(a.Name, b.Name) })
	return headers
}

// routeOf returns where m had been sent before a death. Of the further keys it has those
// of CC, and never those of BCC.
func (o *origin) routeOf(m *codec.Message, d *wire.Death) (exchange string, keys []protocol.Value) {
	var key string
	if len(d.Keys) > 0 {
		key = d.Keys[0]
	}
	exchange, key = route(m, d.Destination, key)
	keys = []protocol.Value{protocol.String(key)}
	if len(d.Keys) > 1 {
		list, _ := o.header(cc)
		for f := range list.Fields() {
			if f.Value.Kind() == protocol.KindString {
				keys = append(keys, f.Value)
			}
		}
	}
	return exchange, keys
}
