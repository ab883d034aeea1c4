// Package typed puts Go values into the bodies of envelopes and takes them out again,
// in msgpack or in the user's format. Calls and feeds share it.
//
// Of Skein it imports only codec.
package typed

import (
	"errors"
	"reflect"

	"github.com/skeinmq/skein/codec"
)

// Default is the name of the format that is used when the user gives no codec.
const Default = "msgpack"

// MarshalFunc is the encoder of a user's codec. It is nil for the default format.
type MarshalFunc = func(v any) ([]byte, error)

// UnmarshalFunc is the decoder of a user's codec. It is nil for the default format.
type UnmarshalFunc = func(data []byte, v any) error

// Check returns an error if a user's codec lacks one of its parts.
func Check(name string, marshal MarshalFunc, unmarshal UnmarshalFunc) error {
	if name == "" || marshal == nil || unmarshal == nil {
		return errors.New("a Codec needs a Name, Marshal and Unmarshal")
	}
	return nil
}

// Encode appends an envelope that has head's header and properties, and v as its
// body. If marshal is nil, the body is a msgpack object.
func Encode[T any](dst []byte, marshal MarshalFunc, head *codec.Message, v *T) ([]byte, error) {
	if marshal == nil {
		return codec.AppendObject(dst, head, v)
	}
	var pointer any = v
	if reflect.TypeFor[T]().Kind() == reflect.Pointer {
		pointer = *v
	}
	data, err := marshal(pointer)
	if err != nil {
		return dst, err
	}
	m := *head
	m.SetBody(codec.Bytes(data))
	return codec.Append(dst, &m)
}

// Decode sets *v to m's body, and shares no memory with m. If unmarshal is nil, the body
// must be a msgpack object.
func Decode[T any](unmarshal UnmarshalFunc, m *codec.Message, v *T) (err error) {
	switch t := reflect.TypeFor[T](); {
	case m.Kind() == codec.KindNone && (t.Size() == 0 || t.Kind() == reflect.Interface):
		var empty T
		*v = empty
	case unmarshal == nil:
		*v, err = codec.DecodeObject[T](m)
	default:
		*v, err = decodeWith[T](unmarshal, m)
	}
	return err
}

func decodeWith[T any](unmarshal UnmarshalFunc, m *codec.Message) (T, error) {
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
	if err := unmarshal(data, pointer); err != nil {
		var zero T
		return zero, err
	}
	return v, nil
}
