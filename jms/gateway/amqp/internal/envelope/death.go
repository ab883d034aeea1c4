package envelope

import (
	"slices"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// deathHeaders returns the headers that RabbitMQ gives a dead letter. The receiver is the
// message's origin, or is zero if the message has none.
func (o *origin) deathHeaders(deaths []wire.Death) protocol.Table {
	first, copies := wire.FirstDeath(deaths), o.copyKeys()
	headers := protocol.Table{{Name: "x-death"}}
	entries := make([]protocol.Value, len(deaths))
	for i, d := range deaths {
		exchange, keys := o.routeOf(&d, copies)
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
			summary(wire.FirstDeathHeaders)
		}
		if i == 0 {
			summary(wire.LastDeathHeaders)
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

// routeOf returns where a message had been sent before a death. The keys include those of CC,
// and never those of BCC.
func (o *origin) routeOf(d *wire.Death, copies []protocol.Value) (exchange string, keys []protocol.Value) {
	var key string
	var further []string
	if len(d.Keys) > 0 {
		key, further = d.Keys[0], d.Keys[1:]
	}
	exchange, key = o.route(d.Destination, key, further)
	if d.First && len(d.Keys) > 1 && exchange == "" && o.exchange == "" {
		key = o.key // a queue of CC or BCC may have taken the place of the one that it names
	}
	keys = []protocol.Value{protocol.String(key)}
	if len(further) > 0 {
		keys = append(keys, copies...)
	}
	return exchange, keys
}

// copyKeys returns as many of the keys in CC as a death has room for.
func (o *origin) copyKeys() (keys []protocol.Value) {
	list, _ := o.header(cc)
	for f := range list.Fields() {
		if key, isString := f.Value.AsString(); isString && len(key) <= protocol.MaxShort && len(keys) < wire.MaxDeathKeys-1 {
			keys = append(keys, f.Value)
		}
	}
	return keys
}
