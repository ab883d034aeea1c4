package rpc

// This file is how metadata and errors are encoded in envelopes.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/callwire"
)

// The properties of a request that belong to the protocol. Each is left out if it
// has its default.
const (
	kindProperty  = "rpc.kind"
	codecProperty = "rpc.codec"
)

// reservedPrefix starts the names of the protocol's own properties and methods.
const reservedPrefix = "rpc."

// maxMetadata bounds the entries of metadata, since an entry takes many times more memory than
// it takes bytes on the wire.
const maxMetadata = 128

var errTooMuchMetadata = fmt.Errorf("its metadata has more than %d entries", maxMetadata)

func isReserved(name string) bool {
	return name == callwire.CodeProperty || strings.HasPrefix(name, reservedPrefix)
}

// put adds md to m's properties.
func (md Metadata) put(m *codec.Message) error {
	if len(md) == 0 {
		return nil
	}
	if len(md) > maxMetadata {
		return errTooMuchMetadata
	}
	for _, name := range slices.Sorted(maps.Keys(md)) { // in order, each is added at the end
		if isReserved(name) {
			return fmt.Errorf("the name %q belongs to the protocol, and cannot be metadata", name)
		}
		m.SetProperty(name, md[name])
	}
	return nil
}

// metadataOf returns m's metadata, or nil if it has none.
func metadataOf(m *codec.Message) (md Metadata, err error) {
	for name, value := range m.Properties() {
		if isReserved(name) {
			continue
		}
		if md == nil {
			md = Metadata{}
		}
		if len(md) == maxMetadata {
			return nil, errTooMuchMetadata
		}
		md[name] = value
	}
	return md, nil
}

// textOf returns an optional property as text, or "".
func textOf(m *codec.Message, name string) string {
	if value := m.Property(name); value.Type() == codec.TypeString {
		text, _ := value.AsString() // a string always converts
		return text
	}
	return ""
}

// appendError appends the envelope of a reply that has e, and head's properties.
func appendError(dst []byte, head *codec.Message, e *Error, unhandled bool) ([]byte, error) {
	callwire.SetError(head, string(e.Code), cmp.Or(e.Message, string(e.Code)))
	if unhandled {
		head.SetProperty(callwire.UnhandledProperty, codec.BoolValue(true))
	}
	if len(e.Details) > 0 {
		return codec.AppendObject(dst, head, e.Details)
	}
	return codec.Append(dst, head)
}

// errorOf returns the error in a reply that has one.
func errorOf(reply *codec.Message) *Error {
	// Each of these is optional, and its zero value is its default.
	unhandled, _ := reply.Property(callwire.UnhandledProperty).AsBool()
	details, _ := codec.DecodeObject[map[string]any](reply)
	code := textOf(reply, callwire.CodeProperty)
	if code == "bad_request" { // as pattern.Handle says it
		code = string(InvalidArgument)
	}
	return &Error{Code: Code(code).standard(), Message: reply.Error, Details: details, unhandled: unhandled}
}
