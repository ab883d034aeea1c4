// Package driver runs workloads on Skein's sockets, through the public API.
//
// Every row has a server, which binds and then streams or echoes, and a
// client, which connects and measures. They agree on the row over a control
// socket, in the same way whether they share a process, a host or neither.
//
// It imports codec, socket, pattern, pattern/rpc and its siblings.
package driver
