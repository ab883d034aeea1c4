package protocol

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawString(t *rapid.T) string {
	return string(rapid.SliceOfN(rapid.Byte(), 0, 8).Draw(t, "string"))
}

func drawTable(t *rapid.T, depth int) (table Table) {
	for range rapid.IntRange(0, 8>>depth).Draw(t, "fields") {
		table = append(table, Field{drawString(t), drawValue(t, depth+1)})
	}
	return table
}

func drawValue(t *rapid.T, depth int) Value {
	switch kind := rapid.SampledFrom([]byte("tbBsuIilLfdDTSxAFV")).Draw(t, "kind"); kind {
	case KindVoid:
		return Value{}
	case KindString, KindBytes:
		return Value{kind, drawString(t)}
	case KindTable:
		return TableValue(drawTable(t, depth))
	case KindArray:
		var values []Value
		for _, f := range drawTable(t, depth) {
			values = append(values, f.Value)
		}
		return Array(values...)
	default:
		size := int(kinds[kind].size)
		return Value{kind, string(rapid.SliceOfN(rapid.Byte(), size, size).Draw(t, "bytes"))}
	}
}

// rebuilt takes v apart to its leaves, and puts it together again.
func rebuilt(v Value) Value {
	if v.Kind() == KindArray {
		var values []Value
		for f := range v.Fields() {
			values = append(values, rebuilt(f.Value))
		}
		return Array(values...)
	}
	if table, ok := v.AsTable(); ok {
		for i := range table {
			table[i].Value = rebuilt(table[i].Value)
		}
		return TableValue(table)
	}
	return v
}

func parsedArguments(table Table) (Table, error) {
	m, err := ParseMethod(payloadOf(&QueueDeclare{Arguments: table}))
	if err != nil {
		return nil, err
	}
	return m.(*QueueDeclare).Arguments, nil
}

func TestATableKeepsItsOrderItsRepeatsAndItsTypes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table := drawTable(t, 0)
		got, err := parsedArguments(table)
		require.NoError(t, err)
		require.Equal(t, table, got)
		require.Equal(t, TableValue(table), rebuilt(TableValue(got)))
	})
}

func TestATableOverALimitIsRefused(t *testing.T) {
	deep := Array()
	for range MaxDepth - 2 {
		deep = Array(deep)
	}
	half := Array(make([]Value, MaxValues/2-1)...)
	for want, c := range map[string]struct{ within, over Table }{
		"nested more than 128 deep": {Table{{"", deep}}, Table{{"", Array(deep)}}},
		"more than 65536 values":    {Table{{"", half}, {"", half}}, Table{{"", half}, {"", half}, {}}},
	} {
		_, err := parsedArguments(c.within)
		require.NoError(t, err)
		_, err = parsedArguments(c.over)
		assert.ErrorContains(t, err, want)
	}
	_, err := parsedArguments(Table{{"n", Value{'U', "\x00\x01"}}})
	assert.ErrorContains(t, err, `the field "n" has the unknown type 'U'`)
}

func TestAValueReadsOnlyAsWhatItIs(t *testing.T) {
	for kind, want := range map[byte]int64{'b': -1, 's': -1, 'I': -1, 'l': -1, 'L': -1, 'B': math.MaxUint8, 'u': math.MaxUint16, 'i': math.MaxUint32} {
		n, ok := Value{kind, string(slices.Repeat([]byte{0xFF}, int(kinds[kind].size)))}.AsInt()
		assert.Equal(t, []any{want, true}, []any{n, ok}, string(kind))
	}
	for _, v := range []Value{{}, Bool(true), String("1"), Float(1), Timestamp(1)} {
		_, ok := v.AsInt()
		assert.False(t, ok, v.TypeName())
	}
	table := Table{{"a", Array(Int(1), Bool(true), String("x\n"), Value{}, Value{KindDecimal, "\x02\x00\x00\x00\x7d"})}, {"a", Float(0.5)}}
	assert.Equal(t, `["a":[1,true,"x\n",undefined,1.25],"a":0.5]`, TableValue(table).String())
	first, _ := table.Get("a")
	assert.Equal(t, "array", first.TypeName())
}

func FuzzTable(f *testing.F) {
	f.Add(TableValue(Table{{"a", Array(Int(1), Value{}, TableValue(Table{{"", Bytes([]byte{1})}}))}, {"b", Float(1)}}).data)
	f.Fuzz(func(t *testing.T, data string) {
		if v := (Value{KindTable, data}); v.check() == nil {
			require.Equal(t, v, rebuilt(v))
			require.NotEmpty(t, v.String())
		}
	})
}
