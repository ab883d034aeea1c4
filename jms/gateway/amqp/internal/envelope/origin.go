package envelope

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
	"github.com/skeinmq/skein/jms/internal/wire"
)

const (
	originFormat = 1
	// originStart is the size of the format, the kind and the time of arrival.
	originStart = 2 + 8

	defaultPriority = 4
	// fewHeaders is how many headers are mapped without a slice on the heap.
	fewHeaders = 12

	cc, bcc = "CC", "BCC"
)

// An origin is what a client published, with everything else that is needed to map it again.
//
// It is kept in wire.AMQPProperty, so its layout is a part of what homes store. First come the
// part that homes read and the fields of originStart. Then come id, exchange, key and body,
// each after its length, and last the properties.
type origin struct {
	protocol.Properties
	exchange, key string
	kind          codec.Kind
	// The envelope gets these as its timestamp and its id, if the publisher gave none.
	arrived int64 // in milliseconds since 1970
	id      string
	// body is empty unless it is JSON that the envelope's body would not give back exactly.
	body string
}

func (o *origin) append(dst []byte) []byte {
	voids := make([]string, 0, fewHeaders)
	for f := range o.Headers.Fields() {
		if f.Value.Kind() == protocol.KindVoid {
			name, _ := Property(f)
			voids = append(voids, name)
		}
	}
	dst = wire.AppendAMQPStart(dst, o.Priority, voids)
	dst = binary.BigEndian.AppendUint64(append(dst, originFormat, byte(o.kind)), uint64(o.arrived))
	for _, text := range [...]string{o.id, o.exchange, o.key, o.body} {
		dst = append(binary.AppendUvarint(dst, uint64(len(text))), text...)
	}
	return o.Append(dst)
}

// read sets o from m, and reports whether m has an origin. If it has none, o is zero.
func (o *origin) read(m *codec.Message) bool {
	_, data := wire.CutAMQPStart(wire.AMQPOf(m))
	if !o.decode(data) {
		*o = origin{}
		return false
	}
	return true
}

// decode checks all of data, since a Go program can put anything in the property.
func (o *origin) decode(data []byte) bool {
	if len(data) < originStart || data[0] != originFormat {
		return false
	}
	all, at := stringOf(data), originStart
	var texts [4]string
	for i := range texts {
		size, n := binary.Uvarint(data[at:])
		if n <= 0 || size > uint64(len(data)-at-n) {
			return false
		}
		at += n + int(size)
		texts[i] = all[at-int(size) : at]
	}
	o.kind, o.arrived = codec.Kind(data[1]), int64(binary.BigEndian.Uint64(data[2:]))
	o.id, o.exchange, o.key, o.body = texts[0], texts[1], texts[2], texts[3]
	return max(len(o.exchange), len(o.key)) <= protocol.MaxShort && o.Parse(all[at:]) == nil
}

// mapTo sets the headers of m, except for its Destination, and returns the properties that m
// should have. It uses the memory of room if they fit. The result depends only on o.
func (o *origin) mapTo(m *codec.Message, room []mapping.Typed) []mapping.Typed {
	b := mapping.Basic{
		ContentType: Key(o.ContentType), ContentEncoding: Key(o.ContentEncoding), AppID: Key(o.AppID), UserID: Key(o.UserID),
		MessageID: Key(o.MessageID), CorrelationID: Key(o.CorrelationID), Type: Key(o.Type), DeliveryMode: o.DeliveryMode, Priority: o.Priority,
	}
	if o.Flags&protocol.HasPriority == 0 {
		b.Priority = defaultPriority
	}
	if o.Timestamp <= math.MaxInt64/1000 {
		b.Timestamp = time.Unix(int64(o.Timestamp), 0)
	}
	headers := room[:0]
	for f := range o.Headers.Fields() {
		if kind := f.Value.Kind(); f.Name != bcc {
			headers = append(headers, mapping.Typed{Name: Key(f.Name), Value: valueOf(f.Value), Converted: kind != protocol.KindString && kind != protocol.KindInt64})
		}
	}
	properties := mapping.FromAMQP(m, o.kind, &b, headers)
	// No header may replace the routing key, because the message is routed by that key.
	m.RoutingKey, m.Error, m.DeadReason, m.DeadOrigin = Key(o.key), Key(m.Error), Key(m.DeadReason), Key(m.DeadOrigin)
	if m.ID == "" {
		m.ID = o.id
	}
	if wire.At(m.Timestamp) == 0 {
		m.Timestamp = time.UnixMilli(o.arrived)
	}
	if o.ReplyTo != "" {
		m.ReplyTo = Queue(o.ReplyTo)
	}
	if o.Flags&protocol.HasExpiration != 0 {
		m.Expiration = time.UnixMilli(o.arrived + o.timeToLive())
	}
	return properties
}

func (o *origin) timeToLive() int64 {
	n, _ := strconv.ParseInt(o.Expiration, 10, 64) // it was checked as it came
	return n
}

// header returns the first header with a name.
func (o *origin) header(name string) (protocol.Value, bool) {
	for f := range o.Headers.Fields() {
		if f.Name == name {
			return f.Value, true
		}
	}
	return protocol.Value{}, false
}
