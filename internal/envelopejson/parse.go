package envelopejson

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/skeinmq/skein/codec"
)

// ParseLine is the inverse of AppendLine and AppendPlainLine.
func ParseLine(line []byte) ([][]byte, error) {
	fields, err := parseFields(line)
	if err != nil {
		return nil, err
	}
	var frames [][]byte
	if list, ok := fields["frames"]; ok {
		if frames, err = parseFrameValues(list); err != nil || len(fields) == 1 {
			return frames, err
		}
	}
	parts := []Value{Map{}, Map{}, kindOf(fields["body"]).String(), nil}
	for i, name := range envelopeFields {
		if part, ok := fields[name]; ok {
			parts[i] = part
		}
	}
	data, _, err := join(parts...)
	if err != nil {
		return nil, err
	}
	return append(frames, data), nil
}

// ParseBody is the inverse of AppendBody.
func ParseBody(kind codec.Kind, text []byte) (*codec.Message, error) {
	body, err := parseValue(text)
	if err != nil {
		return nil, err
	}
	_, m, err := join(Map{}, Map{}, kind.String(), body)
	return m, err
}

// join returns the envelope with these envelopeFields, encoded and decoded.
func join(parts ...Value) ([]byte, *codec.Message, error) {
	var data bytes.Buffer
	if err := encodeMsgpack(msgpack.NewEncoder(&data), append([]Value{int64(1)}, parts...)); err != nil {
		return nil, nil, err
	}
	m, err := codec.Unmarshal(data.Bytes())
	return data.Bytes(), m, err
}

func parseValue(text []byte) (Value, error) {
	if !utf8.Valid(text) {
		return nil, errors.New(`not UTF-8: convert the input, and write binary data as {"$bytes":"base64"}`)
	}
	// This also bounds the depth to which decodeJSON recurses.
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return nil, err
	}
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return decodeJSON(d)
}

func parseFields(line []byte) (map[string]Value, error) {
	value, err := parseValue(line)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		err = fmt.Errorf(`%w: write one JSON object on each line, such as {"body":"hello"}`, err)
	}
	if err != nil {
		return nil, err
	}
	object, ok := value.(Map)
	if !ok {
		return nil, errors.New(`not a JSON object: write one such as {"body":"hello"}`)
	}
	fields := make(map[string]Value)
	for pair := range slices.Chunk(object, 2) {
		name, _ := pair[0].(string)
		if name != "frames" && !slices.Contains(envelopeFields, name) {
			return nil, fmt.Errorf("unknown key %.40q: the keys are frames, header, properties, kind and body", name)
		}
		if _, repeated := fields[name]; repeated {
			return nil, fmt.Errorf("the key %q is repeated", name)
		}
		fields[name] = pair[1]
	}
	return fields, nil
}

func parseFrameValues(value Value) ([][]byte, error) {
	list, _ := value.([]Value)
	var frames [][]byte
	for _, element := range list {
		switch frame := element.(type) {
		case string:
			frames = append(frames, []byte(frame))
		case []byte:
			frames = append(frames, frame)
		}
	}
	if len(frames) == 0 || len(frames) < len(list) {
		return nil, errors.New(`frames: write an array of one or more strings or {"$bytes":"base64"}`)
	}
	return frames, nil
}

// kindOf returns the kind of a body whose line names none.
func kindOf(body Value) codec.Kind {
	switch body.(type) {
	case nil:
		return codec.KindNone
	case string:
		return codec.KindText
	case []byte:
		return codec.KindBytes
	case Map:
		return codec.KindMap
	case []Value:
		return codec.KindStream
	}
	return codec.KindObject
}

func decodeJSON(d *json.Decoder) (Value, error) {
	token, err := d.Token()
	if number, ok := token.(json.Number); ok {
		return parseNumber(number.String())
	}
	open, ok := token.(json.Delim)
	if !ok {
		return token, err
	}
	var values []Value
	for d.More() {
		value, err := decodeJSON(d)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	if _, err := d.Token(); err != nil || open == '[' {
		return values, err
	}
	if len(values) == 2 && !Map(values).fitsObject() {
		return untag(values[0], values[1])
	}
	return Map(values), nil
}

func parseNumber(text string) (Value, error) {
	if strings.ContainsAny(text, ".eE") {
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f, nil
		}
	} else if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n, nil
	} else if n, err := strconv.ParseUint(text, 10, 64); err == nil {
		return n, nil
	}
	return nil, fmt.Errorf("the number %.40s does not fit 64 bits: write it as a string", text)
}

func untag(tag, content Value) (Value, error) {
	list, isList := content.([]Value)
	switch tag {
	case tagBytes:
		if data, ok := fromBase64(content); ok {
			return data, nil
		}
		return nil, errors.New(`write bytes as {"$bytes":"base64"}, with padding`)
	case tagFloat:
		text, _ := content.(string)
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			return f, nil
		}
		return nil, errors.New(`write {"$float":"NaN"}, or "+Inf" or "-Inf"`)
	case tagExt:
		if len(list) == 2 {
			kind, isInt := list[0].(int64)
			if data, ok := fromBase64(list[1]); ok && isInt && kind >= math.MinInt8 && kind <= math.MaxInt8 {
				return codec.Extension{Type: int8(kind), Data: data}, nil
			}
		}
		return nil, errors.New(`write an extension as {"$ext":[type,"base64"]}, with a type from -128 to 127`)
	}
	var m Map
	for _, element := range list {
		if pair, _ := element.([]Value); len(pair) == 2 {
			m = append(m, pair...)
		}
	}
	if !isList || len(m) != 2*len(list) {
		return nil, errors.New(`write {"$map":[[key,value],...]}`)
	}
	return m, nil
}

func fromBase64(value Value) ([]byte, bool) {
	text, ok := value.(string)
	data, err := base64.StdEncoding.DecodeString(text)
	return data, ok && err == nil
}

func encodeMsgpack(e *msgpack.Encoder, value Value) (err error) {
	var inside []Value
	switch v := value.(type) {
	case int64:
		return e.EncodeInt(v)
	case codec.Extension:
		if err = e.EncodeExtHeader(v.Type, len(v.Data)); err == nil {
			_, err = e.Writer().Write(v.Data)
		}
	case []Value:
		inside, err = v, e.EncodeArrayLen(len(v))
	case Map:
		inside, err = v, e.EncodeMapLen(len(v)/2)
	default:
		return e.Encode(v)
	}
	for i := 0; i < len(inside) && err == nil; i++ {
		err = encodeMsgpack(e, inside[i])
	}
	return err
}
