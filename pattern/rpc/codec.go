package rpc

import "github.com/skeinmq/skein/internal/typed"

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

// defaultCodec stands for a nil Codec. Package typed takes its nil functions to mean msgpack.
var defaultCodec = &Codec{Name: typed.Default}
