package rpc

import (
	"reflect"

	"github.com/skeinmq/skein/codec"
)

// A Codec encodes a method's values in a format other than msgpack:
//
//	var JSON = &rpc.Codec{Name: "json", Marshal: json.Marshal, Unmarshal: json.Unmarshal}
//
// Both functions are given a pointer. If the method's type is a pointer, such as a
// protobuf message, that is the value itself.
type Codec struct {
	// Name goes with each request, so that a server can refuse the wrong codec.
	Name    string
	Marshal func(v any) ([]byte, error)
	// Unmarshal must not keep data, which is used again once it returns.
	Unmarshal func(data []byte, v any) error
}

// defaultCodec names the format of a nil Codec.
const defaultCodec = "msgpack"

func (c *Codec) name() string {
	if c == nil {
		return defaultCodec
	}
	return c.Name
}

// encode appends an envelope that has head's header and properties, and v as its
// body. The codec may be nil.
func encode[T any](dst []byte, c *Codec, head *codec.Message, v *T) ([]byte, error) {
	if c == nil {
		return codec.AppendObject(dst, head, v)
	}
	var pointer any = v
	if reflect.TypeFor[T]().Kind() == reflect.Pointer {
		pointer = *v
	}
	data, err := c.Marshal(pointer)
	if err != nil {
		return dst, err
	}
	m := *head
	m.SetBody(codec.Bytes(data))
	return codec.Append(dst, &m)
}

// decode sets *v to m's body, and shares no memory with m. The codec may be nil.
func decode[T any](c *Codec, m *codec.Message, v *T) (err error) {
	switch t := reflect.TypeFor[T](); {
	case m.Kind() == codec.KindNone && (t.Size() == 0 || t.Kind() == reflect.Interface):
		var empty T
		*v = empty
	case c == nil:
		*v, err = codec.DecodeObject[T](m)
	default:
		*v, err = unmarshal[T](c, m)
	}
	return err
}

func unmarshal[T any](c *Codec, m *codec.Message) (T, error) {
	var v T
	data, err := m.Bytes()
	if text, textErr := m.Text(); textErr == nil {
		data, err = []byte(text), nil
	}
	if err != nil {
		return v, err
	}
	var pointer any = &v
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Pointer {
		reflect.ValueOf(&v).Elem().Set(reflect.New(t.Elem()))
		pointer = v
	}
	if err := c.Unmarshal(data, pointer); err != nil {
		var zero T
		return zero, err
	}
	return v, nil
}
