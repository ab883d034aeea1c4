package codec_test

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

func TestUnmarshalIntoLeavesNothingOfTheLastMessage(t *testing.T) {
	all := append(samples(), &codec.Message{}, must(codec.Unmarshal(withHeader("new", "\x01"))))
	for _, first := range all {
		for _, second := range all {
			var m codec.Message
			require.NoError(t, codec.UnmarshalInto(must(codec.Marshal(first)), &m))
			data := must(codec.Marshal(second))
			require.NoError(t, codec.UnmarshalInto(data, &m))
			assert.Equal(t, data, must(codec.Marshal(&m)))
		}
	}
}

func TestAFailedUnmarshalIntoLeavesAnEmptyMessage(t *testing.T) {
	data := must(codec.Marshal(everyHeader()))
	for _, unmarshal := range []func([]byte, *codec.Message) error{codec.UnmarshalInto, codec.UnmarshalInPlace} {
		m := everyHeader()
		assert.ErrorIs(t, unmarshal(append(data, 0), m), codec.ErrInvalid)
		assert.Equal(t, must(codec.Marshal(&codec.Message{})), must(codec.Marshal(m)))
		assert.ErrorIs(t, unmarshal(data, nil), codec.ErrInvalid)
	}
}

func TestAStringThatWasReadNeverChanges(t *testing.T) {
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			var m codec.Message
			var data []byte
			var got, want []string
			for i := range 2000 {
				s := strings.Repeat(fmt.Sprint(i), i%200)
				sent := codec.Text(s)
				if i%2 == 1 {
					sent = must(codec.Object(struct{ S string }{s}))
				}
				sent.ID = s
				sent.SetProperty(s, codec.StringValue(s))
				data = must(codec.Append(data[:0], sent))
				assert.NoError(t, []func([]byte, *codec.Message) error{codec.UnmarshalInto, codec.UnmarshalInPlace}[i%3%2](data, &m))

				body, err := m.Text()
				if err != nil {
					body = must(codec.DecodeObject[struct{ S string }](&m)).S
				}
				for name, v := range m.Properties() {
					got = append(got, m.ID, body, name, must(v.AsString()))
				}
				want = append(want, s, s, s, s)
				clear(data)
			}
			assert.Equal(t, want, got)
		})
	}
	all.Wait()
}

func TestUnmarshalIntoOverwritesOnlyItsOwnMemory(t *testing.T) {
	next := must(codec.Marshal(codec.Bytes([]byte("xx"))))
	mine := append(make([]byte, 0, 100), "mine"...)
	require.NoError(t, codec.UnmarshalInto(next, codec.Bytes(mine)))
	assert.Equal(t, "mine", string(mine))

	for _, sent := range samples() {
		data := must(codec.Marshal(sent))
		input := append(make([]byte, 0, 2*len(data)), data...)
		var m, borrower, inPlace codec.Message
		require.NoError(t, codec.UnmarshalInto(input, &m))
		require.NoError(t, codec.UnmarshalInPlace(input, &inPlace))
		borrower.SetBody(&m)
		for _, other := range []*codec.Message{m.Clone(), &borrower, &inPlace} {
			require.NoError(t, codec.UnmarshalInto(next, other))
		}
		assert.Equal(t, data, must(codec.Marshal(&m)))
		assert.Equal(t, data, input)

		clone := m.Clone()
		borrower = *sent.Clone()
		borrower.SetBody(&m)
		require.NoError(t, codec.UnmarshalInto(next, &m))
		assert.Equal(t, data, must(codec.Marshal(clone)))
		if sent.Kind() != codec.KindBytes { // whose bytes SetBody shares
			assert.Equal(t, data, must(codec.Marshal(&borrower)))
		}
	}
}

func TestAnEnvelopeInABodyDecodesIntoTheSameMessage(t *testing.T) {
	inner := must(codec.Marshal(samples()[5]))
	var m codec.Message
	require.NoError(t, codec.UnmarshalInto(must(codec.Marshal(codec.Bytes(inner))), &m))
	require.NoError(t, codec.UnmarshalInto(must(m.Bytes()), &m))
	assert.Equal(t, inner, must(codec.Marshal(&m)))
}

func TestUnmarshalInPlaceLeavesTheBodyInItsInput(t *testing.T) {
	data := must(codec.Marshal(codec.Bytes([]byte("abc"))))
	var m codec.Message
	require.NoError(t, codec.UnmarshalInPlace(data, &m))
	assert.Same(t, &data[len(data)-3], &must(m.Bytes())[0])
}

func TestHeadAndTailMakeTheEnvelope(t *testing.T) {
	for _, m := range samples() {
		head, tailSize, err := codec.AppendHead([]byte("kept"), m)
		require.NoError(t, err)
		assert.Equal(t, must(codec.Append([]byte("kept"), m)), codec.AppendTail(bytes.Clone(head), m))
		assert.Len(t, codec.AppendTail(nil, m), tailSize)
	}
}

func TestAppendObjectGivesTheBytesOfObjectAndAppend(t *testing.T) {
	head := everyHeader()
	head.SetBody(codec.Text("ignored"))
	whole := head.Clone()
	whole.SetBody(must(codec.Object(fullRecord())))
	assert.Equal(t, must(codec.Append([]byte("kept"), whole)), must(codec.AppendObject([]byte("kept"), head, fullRecord())))

	for _, bad := range []struct {
		m *codec.Message
		v any
	}{{nil, 1}, {&codec.Message{ID: "\xff"}, 1}, {head, []string{"\xff"}}} {
		out, err := codec.AppendObject([]byte("kept"), bad.m, bad.v)
		assert.ErrorIs(t, err, codec.ErrInvalid)
		assert.Equal(t, "kept", string(out))
	}
	const room = 10_000_000 - 6 // less the envelope and its five parts
	assert.NoError(t, errorOf(codec.AppendObject(nil, &codec.Message{}, make([]bool, room))))
	assert.ErrorIs(t, errorOf(codec.AppendObject(nil, &codec.Message{ID: "a"}, make([]bool, room))), codec.ErrLimit)
}

func TestAnEmptyArrayStandsForAnEmptyMap(t *testing.T) {
	for _, empty := range []string{"\x90", "\xdc\x00\x00", "\xdd\x00\x00\x00\x00"} {
		m := must(codec.Unmarshal(envelope(empty, empty, "map", empty)))
		assert.Empty(t, must(m.Map()))
		assert.Equal(t, envelope("\x80", "\x80", "map", "\x80"), must(codec.Marshal(m)))

		type tagged struct {
			Tags  map[string]string
			Inner struct{ N int }
		}
		m = must(codec.Unmarshal(withBody("object", "\x82"+str("Tags")+empty+str("Inner")+empty)))
		assert.Equal(t, tagged{Tags: map[string]string{}}, must(codec.DecodeObject[tagged](m)))
	}
	assert.ErrorIs(t, errorOf(codec.Unmarshal(withProperties("\x91\x01"))), codec.ErrInvalid)
	assert.ErrorIs(t, errorOf(decodeAs[map[string]int]([]int{1})), codec.ErrConversion)
}
