package codec_test

import (
	"bytes"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"
	"pgregory.net/rapid"

	"github.com/skeinmq/skein/codec"
)

func TestMarshalRefusesWhatUnmarshalWould(t *testing.T) {
	with := func(change func(*codec.Message)) *codec.Message {
		m := new(codec.Message)
		change(m)
		return m
	}
	property := func(name string, v codec.Value) *codec.Message {
		return with(func(m *codec.Message) { m.SetProperty(name, v) })
	}
	for _, c := range []struct {
		path string
		m    *codec.Message
	}{
		{"header.reply_to", &codec.Message{ReplyTo: "\xff", Type: "fine"}},
		{"header.delivery_count", &codec.Message{DeliveryCount: -1}},
		{"header.timeout", &codec.Message{Timeout: -1}},
		{"header.expiration", &codec.Message{Expiration: time.Unix(1<<60, 0)}},
		{"header.priority", with(func(m *codec.Message) { m.SetPriority(10) })},
		{"header.priority", with(func(m *codec.Message) { m.SetPriority(-1) })},
		{`properties["\xff"]`, property("\xff", codec.IntValue(1))},
		{`properties["a"]`, property("a", codec.StringValue("\xff"))},
		{`properties["a"]`, property("a", codec.NilValue())},
		{`properties["a"]`, property("a", codec.Value{})},
		{"body", codec.Text("\xff")},
		{"body", codec.Map(map[string]codec.Value{"\xff": codec.NilValue()})},
		{"body", codec.Stream(codec.Value{})},
	} {
		out, err := codec.Append([]byte("kept"), c.m)
		assert.Equal(t, "kept", string(out))
		assert.ErrorIs(t, err, codec.ErrInvalid)
		var field *codec.FieldError
		require.ErrorAs(t, err, &field)
		assert.Equal(t, c.path, field.Path)
	}
	assert.ErrorIs(t, errorOf(codec.Marshal(nil)), codec.ErrInvalid)
}

func TestTimeoutRoundsUp(t *testing.T) {
	for sent, want := range map[time.Duration]time.Duration{
		1:                    time.Millisecond,
		time.Millisecond:     time.Millisecond,
		time.Millisecond + 1: 2 * time.Millisecond,
		math.MaxInt64:        time.Duration(math.MaxInt64).Truncate(time.Millisecond),
	} {
		assert.Equal(t, want, roundTrip(t, &codec.Message{Timeout: sent}).Timeout)
	}
}

func TestAppendDoesNotAllocateWhenDstHasJustEnoughRoom(t *testing.T) {
	for _, m := range []*codec.Message{{}, typicalMessage(), everyHeader()} {
		want := append([]byte("x"), must(codec.Marshal(m))...)
		dst := append(make([]byte, 0, len(want)), 'x')
		// Many runs, because under the race detector a sync.Pool drops items at random.
		assert.Zero(t, testing.AllocsPerRun(2000, func() { dst = must(codec.Append(dst[:1], m)) }))
		assert.Equal(t, want, dst)
	}
}

func TestAnyMessageSurvivesARoundTrip(t *testing.T) {
	value := rapid.OneOf(
		rapid.Map(rapid.Bool(), codec.BoolValue),
		rapid.Map(rapid.Int64(), codec.IntValue),
		rapid.Map(rapid.Float64(), codec.FloatValue),
		rapid.Map(rapid.String(), codec.StringValue),
		rapid.Map(rapid.SliceOf(rapid.Byte()), codec.BytesValue),
	)
	entries := rapid.MapOf(rapid.String(), value)
	bodies := rapid.OneOf(
		rapid.Just(&codec.Message{}),
		rapid.Map(rapid.StringN(0, 600, -1), codec.Text),
		rapid.Map(rapid.SliceOf(rapid.Byte()), codec.Bytes),
		rapid.Map(entries, codec.Map),
		rapid.Map(rapid.SliceOf(value), func(v []codec.Value) *codec.Message { return codec.Stream(v...) }),
		rapid.Map(rapid.SliceOf(rapid.Int()), func(v []int) *codec.Message { return must(codec.Object(v)) }),
	)
	rapid.Check(t, func(t *rapid.T) {
		m := bodies.Draw(t, "body").Clone()
		for _, s := range []*string{&m.ID, &m.Destination, &m.ReplyTo, &m.CorrelationID, &m.Type, &m.RoutingKey, &m.Error, &m.DeadReason, &m.DeadOrigin} {
			*s = rapid.String().Draw(t, "string")
		}
		for _, when := range []*time.Time{&m.Timestamp, &m.Expiration, &m.DeliveryTime} {
			if ms := rapid.Int64().Draw(t, "time"); ms != 0 {
				*when = time.UnixMilli(ms).UTC()
			}
		}
		m.Persistent, m.Redelivered = rapid.Bool().Draw(t, "persistent"), rapid.Bool().Draw(t, "redelivered")
		m.DeliveryCount = rapid.IntMin(0).Draw(t, "count")
		m.Timeout = time.Duration(rapid.Uint32().Draw(t, "timeout")) * time.Millisecond
		m.SetPriority(rapid.IntRange(0, 9).Draw(t, "priority"))

		properties, twin := entries.Draw(t, "properties"), m.Clone()
		for name, v := range properties {
			m.SetProperty(name, v)
		}
		for _, name := range slices.Sorted(maps.Keys(properties)) {
			twin.SetProperty(name, properties[name])
		}
		data := must(codec.Marshal(m))
		require.Equal(t, data, must(codec.Marshal(twin)), "the order of setting must not show")

		got := must(codec.Unmarshal(data))
		clear(data)
		require.Equal(t, m, got)
	})
}

func typicalMessage() *codec.Message {
	m := codec.Text(strings.Repeat("x", 256))
	m.ID, m.Destination, m.Timestamp = "0123456789abcdef", "queue:orders", time.UnixMilli(1_700_000_000_000)
	m.SetProperty("region", codec.StringValue("eu"))
	m.SetProperty("quantity", codec.IntValue(1200))
	m.SetProperty("price", codec.FloatValue(9.5))
	m.SetProperty("urgent", codec.BoolValue(true))
	return m
}

// reflected is what a program would declare to read and write envelopes with
// the library alone.
type reflected struct {
	_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the library
	Version  int
	Header   struct {
		ID          string `msgpack:"id"`
		Destination string `msgpack:"destination"`
		Timestamp   int64  `msgpack:"timestamp"`
	}
	Properties map[string]any
	Kind, Body string
}

// BenchmarkRoundTrip reuses the output buffer, and the library's encoder, on
// both sides of the comparison.
func BenchmarkRoundTrip(b *testing.B) {
	b.Run("codec", func(b *testing.B) {
		m, buf := typicalMessage(), []byte(nil)
		b.ReportAllocs()
		for b.Loop() {
			buf = must(codec.Append(buf[:0], m))
			must(codec.Unmarshal(buf))
		}
	})
	b.Run("reflection", func(b *testing.B) {
		var m reflected
		require.NoError(b, msgpack.Unmarshal(must(codec.Marshal(typicalMessage())), &m))
		var buf bytes.Buffer
		enc := msgpack.NewEncoder(&buf)
		b.ReportAllocs()
		for b.Loop() {
			buf.Reset()
			if err := errors.Join(enc.Encode(&m), msgpack.Unmarshal(buf.Bytes(), new(reflected))); err != nil {
				b.Fatal(err)
			}
		}
	})
}
