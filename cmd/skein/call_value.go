package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/envelopejson"
	"github.com/skeinmq/skein/pattern/rpc"
)

// An encodedValue is a request, a reply or an item in its method's codec. It is
// never decoded into Go's types, which would lose the order of keys, and JSON's
// large numbers.
type encodedValue []byte

const msgpackNil = 0xc0

// MarshalMsgpack has package codec write v as it is.
func (v encodedValue) MarshalMsgpack() ([]byte, error) { //nolint:unparam // codec sets the signature
	if len(v) == 0 {
		return []byte{msgpackNil}, nil
	}
	return v, nil
}

// UnmarshalMsgpack has package codec hand over a value as it came.
func (v *encodedValue) UnmarshalMsgpack(data []byte) error { //nolint:unparam // codec sets the signature
	*v = bytes.Clone(data)
	return nil
}

// A valueCodec is the name of a method's codec, and the value of --codec.
type valueCodec string

const (
	codecMsgpack valueCodec = "msgpack"
	codecJSON    valueCodec = "json"
)

// UnmarshalText implements [encoding.TextUnmarshaler].
func (c *valueCodec) UnmarshalText(text []byte) error {
	*c = valueCodec(keyword(text))
	if !c.known() {
		return errors.New("choose msgpack or json: skein can call methods of no other codec")
	}
	return nil
}

func (c valueCodec) known() bool { return c == codecMsgpack || c == codecJSON }

func (c valueCodec) rpcCodec() *rpc.Codec {
	if c == codecMsgpack {
		return nil
	}
	return &rpc.Codec{
		Name:    string(c),
		Marshal: func(v any) ([]byte, error) { return *v.(*encodedValue), nil },
		Unmarshal: func(data []byte, v any) error {
			return json.Unmarshal(data, (*json.RawMessage)(v.(*encodedValue)))
		},
	}
}

func (c valueCodec) fromJSON(text []byte) (encodedValue, error) {
	if c == codecJSON {
		return text, checkJSON(text)
	}
	m, err := envelopejson.ParseBody(codec.KindObject, text)
	if err != nil {
		return nil, err
	}
	return codec.DecodeObject[encodedValue](m)
}

func (c valueCodec) toJSON(value encodedValue) (json.RawMessage, error) {
	if c == codecJSON {
		return json.RawMessage(value), nil
	}
	return objectJSON(value)
}

func objectJSON(object any) (json.RawMessage, error) {
	m, err := codec.Object(object)
	if err != nil {
		return nil, err
	}
	return envelopejson.AppendBody(nil, m)
}

// detailsJSON returns nil if e has no details.
func detailsJSON(e *rpc.Error) json.RawMessage {
	if len(e.Details) == 0 {
		return nil
	}
	text, _ := objectJSON(e.Details) // what was decoded from an envelope fits one
	return text
}

func checkJSON(text []byte) error {
	if !utf8.Valid(text) {
		return errors.New("the value is not UTF-8")
	}
	if err := json.Unmarshal(text, new(json.RawMessage)); err != nil {
		return notJSON(err)
	}
	return nil
}

func notJSON(cause error) error {
	return fmt.Errorf(`not JSON: %w: write a value such as {"Item":"tea"}, 5 or "tea", with its double quotes`, cause)
}
