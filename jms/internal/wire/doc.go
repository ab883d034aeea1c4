// Package wire is the vocabulary of the link protocol, which docs/protocol.md and
// docs/node-protocol.md describe: its operations, the names of destinations, and the
// definitions that nodes exchange and store. It does no I/O, and of Skein imports only codec,
// its selectors and wellknown.
//
// A name is "clean" when it is in the canonical form in which nodes compare names: see
// [Clean].
//
// The msgpack keys and the strings of the constants are a format. They may be added to, and
// never changed, so some of them differ from their Go names.
package wire
