package envelope

import (
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms/gateway/amqp/internal/protocol"
	"github.com/skeinmq/skein/jms/gateway/internal/mapping"
)

// lastSecond is the end of the year 9999, the latest time that JSON has a form for.
const lastSecond = 253_402_300_799

// Property returns the property that a header becomes. The value is zero if the header is
// void.
func Property(f protocol.Field) (name string, v codec.Value) {
	return mapping.PropertyName(Key(f.Name)), mapping.PropertyValue(valueOf(f.Value))
}

func valueOf(v protocol.Value) codec.Value {
	if text, ok := v.AsString(); ok {
		return codec.StringValue(text)
	}
	if n, ok := v.AsInt(); ok {
		return codec.IntValue(n)
	}
	if b, ok := v.AsBool(); ok {
		return codec.BoolValue(b)
	}
	if f, ok := v.AsFloat(); ok {
		return codec.FloatValue(f)
	}
	if seconds, ok := v.AsTimestamp(); ok {
		return codec.IntValue(int64(seconds) * 1000)
	}
	if data, ok := v.AsBytes(); ok {
		return codec.BytesValue(data)
	}
	if v.Kind() == protocol.KindVoid {
		return codec.Value{}
	}
	text, _ := json.Marshal(forJSON(v)) // which gives nothing that JSON refuses
	return codec.StringValue(string(text))
}

// forJSON returns v as the bridge's AMQP library reads it, so that both write the same JSON.
func forJSON(v protocol.Value) any {
	switch v.Kind() {
	case protocol.KindTable:
		table := map[string]any{}
		for f := range v.Fields() {
			table[f.Name] = forJSON(f.Value)
		}
		return table
	case protocol.KindArray:
		array := []any{}
		for f := range v.Fields() {
			array = append(array, forJSON(f.Value))
		}
		return array
	case protocol.KindDecimal:
		scale, digits, _ := v.AsDecimal()
		return map[string]any{"Scale": scale, "Value": digits}
	case protocol.KindTimestamp:
		seconds, _ := v.AsTimestamp()
		if seconds > lastSecond {
			return seconds
		}
		return time.Unix(int64(seconds), 0).UTC()
	case protocol.KindFloat32, protocol.KindFloat64:
		f, _ := v.AsFloat()
		switch {
		case math.IsNaN(f) || math.IsInf(f, 0):
			return fmt.Sprint(f)
		case v.Kind() == protocol.KindFloat32:
			return float32(f)
		}
		return f
	case protocol.KindString:
		return v.String()
	}
	value, _ := valueOf(v).Any() // nil for a void
	return value
}

// fieldValue returns a property's value as a header's.
func fieldValue(v codec.Value) protocol.Value {
	// Each getter is given its own type.
	switch v.Type() {
	case codec.TypeBool:
		b, _ := v.AsBool()
		return protocol.Bool(b)
	case codec.TypeInt:
		n, _ := v.AsInt()
		return protocol.Int(n)
	case codec.TypeFloat:
		f, _ := v.AsFloat()
		return protocol.Float(f)
	case codec.TypeBytes:
		data, _ := v.AsBytes()
		return protocol.Bytes(data)
	}
	text, _ := v.AsString()
	return protocol.String(text)
}
