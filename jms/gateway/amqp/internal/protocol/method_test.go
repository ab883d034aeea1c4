package protocol

import (
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func payloadOf(m Method) []byte {
	frame := AppendMethod(nil, 1, m)
	return frame[frameStart : len(frame)-1]
}

func allMethods() (methods []Method) {
	for class := range uint16(100) {
		for id := range uint16(130) {
			if m := newMethod(class, id); m != nil {
				methods = append(methods, m)
			}
		}
	}
	return methods
}

func TestEveryMethodComesBackAndNoPartOfItPasses(t *testing.T) {
	for _, m := range allMethods() {
		rapid.Check(t, func(t *rapid.T) {
			for _, field := range reflect.ValueOf(m).Elem().Fields() {
				switch field.Kind() {
				case reflect.Bool:
					field.SetBool(rapid.Bool().Draw(t, "bit"))
				case reflect.String:
					field.SetString(drawString(t))
				case reflect.Slice:
					field.Set(reflect.ValueOf(drawTable(t, 1)))
				default:
					field.SetUint(rapid.Uint64().Draw(t, "number"))
				}
			}
			payload := payloadOf(m)
			_, err := ParseMethod(payload[:rapid.IntRange(0, len(payload)-1).Draw(t, "cut")])
			requireCode(t, err, FrameError)
			_, err = ParseMethod(append(payload, 0))
			requireCode(t, err, FrameError)
			got, err := ParseMethod(payload)
			require.NoError(t, err)
			clear(payload)
			require.Equal(t, m, got)
		})
	}
}

func TestAnUnknownMethodIsNamedByItsNumbers(t *testing.T) {
	_, err := ParseMethod([]byte{0, 60, 0, 99})
	assert.EqualError(t, err, "NOT_IMPLEMENTED - unknown method 99 of class 60")
}

func TestAStringTooLongForItsFieldLeavesTheFrameReadable(t *testing.T) {
	got, err := ParseMethod(payloadOf(&ConnectionBlocked{Reason: strings.Repeat("x", 300)}))
	require.NoError(t, err)
	assert.Equal(t, &ConnectionBlocked{Reason: strings.Repeat("x", MaxShort)}, got)
}

func FuzzMethod(f *testing.F) {
	for _, m := range allMethods() {
		f.Add(payloadOf(m))
	}
	f.Add(payloadOf(&QueueDeclare{Queue: "q", Arguments: Table{{"a", Array(Int(1))}}}))
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, err := ParseMethod(payload)
		if err != nil {
			requireCode(t, err, FrameError, NotImplemented)
			return
		}
		again, err := ParseMethod(payloadOf(m))
		require.NoError(t, err)
		require.Equal(t, m, again)
	})
}

func BenchmarkAppendDeliver(b *testing.B) {
	b.ReportAllocs()
	var out []byte
	body := make([]byte, 1024)
	for i := range uint64(b.N) {
		out = AppendMethod(out[:0], 1, &BasicDeliver{ConsumerTag: "ctag-1", DeliveryTag: i, RoutingKey: "orders"})
		out = AppendContent(out, 1, body[:2], body, 1<<17)
	}
}

func BenchmarkParsePublish(b *testing.B) {
	b.ReportAllocs()
	payload := payloadOf(&BasicPublish{RoutingKey: "orders"})
	var err error
	for b.Loop() {
		_, err = ParseMethod(payload)
	}
	require.NoError(b, err)
}
