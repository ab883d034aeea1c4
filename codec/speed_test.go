package codec_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/skeinmq/skein/codec"
)

// orderMessages are the envelopes of bench/peers: each has its own id and time.
func orderMessages() (ms []*codec.Message, envelopes [][]byte) {
	for i := range 1024 {
		m := codec.Bytes(make([]byte, 64))
		m.ID, m.Timestamp = fmt.Sprintf("node-7f3a-%d", 1e6+i), time.UnixMilli(1_700_000_000_000+int64(i))
		m.Destination, m.Type = "queue:orders", "order.placed"
		m.SetProperty("region", codec.StringValue("eu"))
		m.SetProperty("quantity", codec.IntValue(1200))
		ms, envelopes = append(ms, m), append(envelopes, must(codec.Marshal(m)))
	}
	return ms, envelopes
}

func BenchmarkAppend(b *testing.B) {
	ms, _ := orderMessages()
	buf := make([]byte, 0, 4096)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		buf = must(codec.Append(buf[:0], ms[i%16]))
	}
}

func BenchmarkUnmarshalInto(b *testing.B) {
	_, envelopes := orderMessages()
	var m codec.Message
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if err := codec.UnmarshalInto(envelopes[i%1024], &m); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkUnmarshal(b *testing.B) {
	_, envelopes := orderMessages()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		must(codec.Unmarshal(envelopes[i%1024]))
	}
}

type order struct {
	ID       string `msgpack:"id"`
	Customer string `msgpack:"customer"`
	Part     string `msgpack:"part"`
	Count    int64  `msgpack:"count"`
	Cents    int64  `msgpack:"cents"`
}

func orders() (all []order) {
	for i := range int64(1024) {
		all = append(all, order{fmt.Sprintf("order-%010d", i), fmt.Sprintf("customer-%04d", i), fmt.Sprintf("bolt-%04d", i), i, 250 * i})
	}
	return all
}

func BenchmarkAppendObject(b *testing.B) {
	all, head, buf := orders(), new(codec.Message), make([]byte, 0, 4096)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		buf = must(codec.AppendObject(buf[:0], head, &all[i%1024]))
	}
}

func BenchmarkUnmarshalObject(b *testing.B) {
	envelope := must(codec.AppendObject(nil, new(codec.Message), orders()[1000]))
	var m codec.Message
	b.ReportAllocs()
	for b.Loop() {
		if err := codec.UnmarshalInto(envelope, &m); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkDecodeObject(b *testing.B) {
	var ms []*codec.Message
	for _, o := range orders() {
		ms = append(ms, must(codec.Object(o)))
	}
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		must(codec.DecodeObject[order](ms[i%1024]))
	}
}
