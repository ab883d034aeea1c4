package envelopejson

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/skeinmq/skein/codec"
)

// An envelope's JSON is translated from its msgpack, not from a codec.Message, so that
// unknown headers and the order of keys survive. A value that JSON cannot express becomes
// an object with one of these tags as its only key.
const (
	tagBytes = "$bytes" // "base64"
	tagFloat = "$float" // "NaN", "+Inf" or "-Inf"
	tagExt   = "$ext"   // [type, "base64"]
	tagMap   = "$map"   // [[key, value], ...]
)

var (
	tags           = []string{tagBytes, tagFloat, tagExt, tagMap}
	envelopeFields = []string{"header", "properties", "kind", "body"}
)

// A Value is nil, or a bool, int64, uint64, float64, string, []byte,
// codec.Extension, []Value or Map.
type Value = any

// Map is a map in the order of its keys, which alternate with its values.
type Map []Value

// AppendLine appends a message whose last frame is an envelope. With an
// error it returns dst unchanged.
func AppendLine(dst []byte, frames [][]byte) ([]byte, error) {
	before, data := frames[:len(frames)-1], frames[len(frames)-1]
	// The msgpack library's decoder trusts lengths and depth, so validate with codec first.
	var m codec.Message
	if err := codec.UnmarshalInPlace(data, &m); err != nil {
		return dst, err
	}
	parts, err := split(data)
	if err != nil {
		return dst, err
	}
	var line Map
	if len(before) > 0 {
		line = Map{"frames", frameValues(before)}
	}
	for i, part := range parts {
		// An empty array stands for an empty map, wherever the envelope needs a map.
		if list, ok := part.([]Value); ok && len(list) == 0 && (envelopeFields[i] != "body" || m.Kind() == codec.KindMap) {
			part = Map{}
		}
		line = append(line, envelopeFields[i], part)
	}
	return Append(dst, line), nil
}

// AppendBody appends the body of m.
func AppendBody(dst []byte, m *codec.Message) ([]byte, error) {
	data, err := codec.Marshal(m)
	if err != nil {
		return dst, err
	}
	parts, err := split(data)
	if err != nil {
		return dst, err
	}
	return Append(dst, parts[len(parts)-1]), nil
}

// split returns the envelopeFields of a valid envelope.
func split(data []byte) ([]Value, error) {
	parts, err := decodeMsgpack(msgpack.NewDecoder(bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	return parts.([]Value)[1:], nil
}

// AppendPlainLine appends a message that holds no envelope.
func AppendPlainLine(dst []byte, frames [][]byte) []byte {
	return Append(dst, Map{"frames", frameValues(frames)})
}

func frameValues(frames [][]byte) []Value {
	values := make([]Value, len(frames))
	for i, frame := range frames {
		values[i] = frame
		if utf8.Valid(frame) {
			values[i] = string(frame)
		}
	}
	return values
}

func decodeMsgpack(d *msgpack.Decoder) (Value, error) {
	code, err := d.PeekCode()
	switch {
	case err != nil:
		return nil, err
	case msgpcode.IsBin(code):
		return d.DecodeBytes()
	case msgpcode.IsExt(code):
		kind, size, err := d.DecodeExtHeader()
		if err != nil {
			return nil, err
		}
		ext := codec.Extension{Type: kind, Data: make([]byte, size)}
		return ext, d.ReadFull(ext.Data)
	case msgpcode.IsFixedArray(code), code == msgpcode.Array16, code == msgpcode.Array32:
		n, err := d.DecodeArrayLen()
		if err != nil {
			return nil, err
		}
		return decodeMsgpackValues(d, n)
	case msgpcode.IsFixedMap(code), code == msgpcode.Map16, code == msgpcode.Map32:
		n, err := d.DecodeMapLen()
		if err != nil {
			return nil, err
		}
		values, err := decodeMsgpackValues(d, 2*n)
		return Map(values), err
	}
	return d.DecodeInterfaceLoose()
}

func decodeMsgpackValues(d *msgpack.Decoder, n int) (values []Value, err error) {
	values = make([]Value, n)
	for i := 0; i < n && err == nil; i++ {
		values[i], err = decodeMsgpack(d)
	}
	return values, err
}

// Append appends one value.
func Append(dst []byte, value Value) []byte {
	switch v := value.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return appendString(dst, v)
	case float64:
		text := strconv.FormatFloat(v, 'g', -1, 64)
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return appendObject(dst, Map{tagFloat, text})
		}
		if !strings.ContainsAny(text, ".e") {
			text += ".0" // or it would come back as an integer
		}
		return append(dst, text...)
	case []byte:
		return appendObject(dst, Map{tagBytes, base64.StdEncoding.EncodeToString(v)})
	case codec.Extension:
		return appendObject(dst, Map{tagExt, []Value{int64(v.Type), base64.StdEncoding.EncodeToString(v.Data)}})
	case []Value:
		dst = append(dst, '[')
		for i, element := range v {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = Append(dst, element)
		}
		return append(dst, ']')
	case Map:
		if v.fitsObject() {
			return appendObject(dst, v)
		}
		var pairs []Value
		for pair := range slices.Chunk([]Value(v), 2) {
			pairs = append(pairs, pair)
		}
		return appendObject(dst, Map{tagMap, pairs})
	}
	return fmt.Append(dst, value) // a bool or an integer
}

// fitsObject reports whether m would be read back from a JSON object.
func (m Map) fitsObject() bool {
	for pair := range slices.Chunk(m, 2) {
		if key, ok := pair[0].(string); !ok || len(m) == 2 && slices.Contains(tags, key) {
			return false
		}
	}
	return true
}

func appendObject(dst []byte, m Map) []byte {
	dst = append(dst, '{')
	for i := 0; i < len(m); i += 2 {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = Append(append(Append(dst, m[i]), ':'), m[i+1])
	}
	return append(dst, '}')
}

// appendString appends s as a JSON string, and escapes every character that a terminal
// would act on. encoding/json would let the C1 controls and the direction overrides
// through.
func appendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for _, r := range s {
		switch i := strings.IndexRune("\t\n\r\\\"", r); {
		case i >= 0:
			dst = append(dst, '\\', `tnr\"`[i])
		case unicode.IsGraphic(r):
			dst = utf8.AppendRune(dst, r)
		default:
			for _, unit := range utf16.AppendRune(nil, r) {
				dst = fmt.Appendf(dst, `\u%04x`, unit)
			}
		}
	}
	return append(dst, '"')
}
