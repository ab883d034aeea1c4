package wire

import (
	"bytes"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/skeinmq/skein/codec"
)

// HasArrayForMap reports whether an envelope has an empty array in place of its properties or
// of a map body. A node of the first release cannot read such an envelope. The envelope must
// be valid, have a destination, and decode to m.
func HasArrayForMap(envelope []byte, m *codec.Message) bool {
	mapBody := m.Kind() == codec.KindMap
	if !mapBody {
		for range m.Properties() {
			return false
		}
	}
	d := msgpack.GetDecoder()
	defer msgpack.PutDecoder(d)
	d.Reset(bytes.NewReader(envelope))
	// The envelope is valid, so nothing can fail.
	isArrayAfterTwo := func() bool {
		_, _ = d.Skip(), d.Skip()
		code, _ := d.PeekCode()
		return msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32
	}
	_, _ = d.DecodeArrayLen()
	if isArrayAfterTwo() { // the version and the header
		return true
	}
	return mapBody && isArrayAfterTwo() // the properties and the kind
}
