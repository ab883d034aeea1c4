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

// Codec has the fields of rpc.Codec, which converts to it.
type Codec struct {
	Name      string
	Marshal   func(v any) ([]byte, error)
	Unmarshal func(data []byte, v any) error
}

// Default names the format of a nil Codec.
const Default = "msgpack"

// Format returns the name of the format. The codec may be nil.
func (c *Codec) Format() string {
	if c == nil {
		return Default
	}
	return c.Name
}

// Check says what a codec lacks. It may be nil.
func (c *Codec) Check() error {
	if c != nil && (c.Name == "" || c.Marshal == nil || c.Unmarshal == nil) {
		return errors.New("a Codec needs a Name, Marshal and Unmarshal")
	}
	return nil
}

// Encode appends an envelope that has head's header and properties, and v as its
// body. The codec may be nil.
func Encode[T any](dst []byte, c *Codec, head *codec.Message, v *T) ([]byte, error) {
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

// Decode sets *v to m's body, and shares no memory with m. The codec may be nil.
func Decode[T any](c *Codec, m *codec.Message, v *T) (err error) {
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
