package msgptypes

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tinylib/msgp/msgp"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/codec/testdata/released"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func crossesBetweenVersions[T any](t *testing.T, v T) {
	t.Helper()
	now := must(codec.Marshal(must(codec.Object(v))))
	then := must(released.Marshal(must(released.Object(v))))
	assert.Equal(t, v, must(codec.DecodeObject[T](must(codec.Unmarshal(then)))), "from the release")
	assert.Equal(t, v, must(released.DecodeObject[T](must(released.Unmarshal(now)))), "to the release")
	assert.Equal(t, v, must(codec.DecodeObject[T](must(codec.Unmarshal(now)))))
}

func TestGeneratedTypesKeepTheirValuesBetweenVersions(t *testing.T) {
	same := Same{"a", 300, 0.5}
	crossesBetweenVersions(t, same)
	crossesBetweenVersions(t, Lists{[]string{"a"}, map[string]int{"b": 1}, &same})
	crossesBetweenVersions(t, Lists{Tags: []string{}, Sizes: map[string]int{}})
	crossesBetweenVersions(t, Lists{})
	crossesBetweenVersions(t, Renamed{"a", 1})
	crossesBetweenVersions(t, Swapped{"a", "b"})
	crossesBetweenVersions(t, []Tuple{{"a", 1}})
	crossesBetweenVersions(t, Timed{time.Unix(1e9, 5).UTC(), int64(1)})
	crossesBetweenVersions(t, Extended{same, "more"})
}

// decodeAs decodes what v's own method writes.
func decodeAs[T any](t *testing.T, v msgp.Marshaler) (T, error) {
	t.Helper()
	m, err := codec.Unmarshal(must(v.MarshalMsg([]byte("\x95\x01\x80\x80\xa6object"))))
	require.NoError(t, err)
	return codec.DecodeObject[T](m)
}

func TestWhatTheMethodsWroteElsewhereIsRead(t *testing.T) {
	assert.Equal(t, Renamed{"a", 1}, must(decodeAs[Renamed](t, Renamed{"a", 1})))
	assert.Equal(t, Tuple{"a", 1}, must(decodeAs[Tuple](t, Tuple{"a", 1})))
}

func TestTheChecksOfPlainTypesStillApply(t *testing.T) {
	assert.Equal(t, Same{Count: 3, Ratio: 0.5}, must(codec.DecodeObject[Same](must(codec.Object(map[string]float64{"count": 3, "Ratio": 0.5})))))

	_, err := codec.DecodeObject[Same](must(codec.Object(map[string]int{"count": 1 << 40})))
	assert.ErrorIs(t, err, codec.ErrConversion)
	assert.ErrorContains(t, err, "body.count")

	assert.Equal(t, map[string]any{"Password": "***"}, must(codec.DecodeObject[any](must(codec.Object(Secret{"t", "p"})))))

	ring := new(Ring)
	ring.Next = ring
	_, err = codec.Object(ring)
	assert.ErrorIs(t, err, codec.ErrLimit)

	_, err = codec.Object(Same{Name: "\xff"})
	assert.ErrorIs(t, err, codec.ErrInvalid)
}

func TestASmallInputCannotFillMemoryThroughAMethod(t *testing.T) {
	m := must(codec.Object(map[string][]bool{"p": make([]bool, 10_000)}))
	_, err := codec.DecodeObject[Heavy](m)
	assert.ErrorIs(t, err, codec.ErrLimit)
}
