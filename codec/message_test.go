package codec_test

import (
	"maps"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func roundTrip(tb testing.TB, m *codec.Message) *codec.Message {
	tb.Helper()
	data, err := codec.Marshal(m)
	require.NoError(tb, err)
	got, err := codec.Unmarshal(data)
	require.NoError(tb, err)
	return got
}

func TestZeroMessageHasNoBodyAndPriorityFour(t *testing.T) {
	m := roundTrip(t, &codec.Message{})
	assert.Equal(t, &codec.Message{}, m)
	assert.Equal(t, codec.KindNone, m.Kind())
	assert.Equal(t, 4, m.Priority())

	m.SetPriority(0)
	assert.Zero(t, roundTrip(t, m).Priority())
}

func TestPropertiesAreSetReplacedAndDeleted(t *testing.T) {
	var m codec.Message
	for _, name := range []string{"c", "a", "b"} {
		m.SetProperty(name, codec.IntValue(1))
	}
	m.SetProperty("a", codec.BoolValue(true))
	m.DeleteProperty("b")
	m.DeleteProperty("absent")

	assert.Equal(t, map[string]codec.Value{"a": codec.BoolValue(true), "c": codec.IntValue(1)}, maps.Collect(m.Properties()))
	assert.Equal(t, codec.TypeMissing, m.Property("b").Type())
	assert.Zero(t, testing.AllocsPerRun(10, func() { must(m.Property("c").AsInt()) }))
}

func TestCloneSharesNothingThatCanChange(t *testing.T) {
	m := codec.Bytes([]byte("abc"))
	m.SetProperty("n", codec.IntValue(1))
	before := must(codec.Marshal(m))

	c := m.Clone()
	assert.Equal(t, m, c)
	c.SetProperty("n", codec.IntValue(2))
	must(c.Bytes())[0] = 'x'
	assert.Equal(t, before, must(codec.Marshal(m)))
}

func TestGettersConvertAsJMSAllows(t *testing.T) {
	getters := []func(codec.Value) (any, error){
		func(v codec.Value) (any, error) { return v.AsBool() },
		func(v codec.Value) (any, error) { return v.AsInt() },
		func(v codec.Value) (any, error) { return v.AsFloat() },
		func(v codec.Value) (any, error) { return v.AsString() },
		func(v codec.Value) (any, error) { return v.AsBytes() },
	}
	no, missing := codec.ErrConversion, codec.ErrMissing
	for v, row := range map[codec.Value][5]any{
		codec.BoolValue(true):                    {true, no, no, "true", no},
		codec.IntValue(math.MinInt64):            {no, int64(math.MinInt64), no, "-9223372036854775808", no},
		codec.FloatValue(1.5):                    {no, no, 1.5, "1.5", no},
		codec.StringValue("-12"):                 {false, int64(-12), -12.0, "-12", no},
		codec.StringValue(" 2.5 "):               {false, no, 2.5, " 2.5 ", no},
		codec.StringValue("TRUE"):                {true, no, no, "TRUE", no},
		codec.StringValue("9223372036854775808"): {false, no, float64(1 << 63), "9223372036854775808", no},
		codec.BytesValue([]byte("1")):            {no, no, no, no, []byte("1")},
		codec.NilValue():                         {no, no, no, no, no},
		{}:                                       {missing, missing, missing, missing, missing},
	} {
		for i, get := range getters {
			got, err := get(v)
			if want, ok := row[i].(error); ok {
				assert.ErrorIs(t, err, want, "%v, getter %d", v, i)
			} else if assert.NoError(t, err, "%v, getter %d", v, i) {
				assert.Equal(t, row[i], got)
			}
		}
	}
}

func TestBodyGettersRefuseOtherKinds(t *testing.T) {
	messages := []*codec.Message{{}, codec.Text("a"), codec.Bytes(nil), codec.Map(nil), codec.Stream(), must(codec.Object(1))}
	for _, m := range messages {
		for kind, err := range map[codec.Kind]error{
			codec.KindText:   errorOf(m.Text()),
			codec.KindBytes:  errorOf(m.Bytes()),
			codec.KindMap:    errorOf(m.Map()),
			codec.KindStream: errorOf(m.Stream()),
			codec.KindObject: errorOf(codec.DecodeObject[any](m)),
		} {
			if kind == m.Kind() {
				assert.NoError(t, err)
			} else {
				assert.ErrorIs(t, err, codec.ErrConversion, "%s as %s", m.Kind(), kind)
			}
		}
	}
}

func TestSetBodyKeepsTheHeadersAndProperties(t *testing.T) {
	m, want := codec.Text("old"), codec.Bytes([]byte("new"))
	for _, m := range []*codec.Message{m, want} {
		m.ID = "1"
		m.SetProperty("p", codec.IntValue(1))
	}
	m.SetBody(codec.Bytes([]byte("new")))
	assert.Equal(t, want, m)
}
