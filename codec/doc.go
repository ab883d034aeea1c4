// Package codec owns Skein's envelope: a [Message] with the JMS headers, typed
// properties and one of six kinds of body, and its msgpack form
//
//	[1, header, properties, kind, body]
//
// which any language reads with its stock msgpack library.
//
// [Unmarshal] and [DecodeObject] are safe on bytes from anyone. [Marshal]
// refuses whatever Unmarshal would, so a mistake shows at the sender.
//
// The package reads and writes msgpack itself, and leaves to vmihailenco/msgpack
// only the types that have methods for it. That library's decoder trusts lengths,
// recurses without limit and narrows numbers silently. The package does no I/O
// and imports no other package of Skein.
package codec
