// Package codec owns Skein's envelope: a [Message] with the JMS headers, typed
// properties and one of six kinds of body, and its msgpack form
//
//	[1, header, properties, kind, body]
//
// which any language reads with its stock msgpack library.
//
// [Unmarshal] and [DecodeObject] are safe on untrusted bytes. [Marshal] refuses whatever
// Unmarshal would refuse, so a mistake shows at the sender.
//
// The package reads and writes msgpack itself, because the decoder of vmihailenco/msgpack
// trusts lengths, recurses without limit and narrows numbers silently. It uses that library
// only for types that have the library's methods. The package does no I/O and imports no
// other package of Skein.
package codec
