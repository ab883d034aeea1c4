// Package rpc is typed request-reply between services, with no broker and no
// generated code. A method is a value that both sides share:
//
//	var Place = rpc.Method[Order, Receipt]{Name: "shop.Place"}
//
// A [Server] handles any number of methods on its endpoints, and a [Client] balances
// calls over any number of servers. [ServerStream], [ClientStream] and [BidiStream]
// are methods that carry streams. docs/calls.md is the guide, and
// docs/call-protocol.md says how to take part from another language.
//
// The package imports codec, socket, callwire, typed and the engine.
package rpc
