// Package rpctrace shows the calls of package rpc to OpenTelemetry.
//
// [Client] and [Server] return interceptors that make one span for each call, its
// streams included, and carry the trace's context and baggage in the call's metadata.
// The spans follow version 1.45.0 of the semantic conventions for RPC.
// docs/call-monitoring.md lists their attributes.
//
// Of Skein's packages it imports rpc, socket and transport. It imports OpenTelemetry's
// API, and leaves the SDK and the exporters to the program.
package rpctrace
