// Package chaos has only tests. They run every pattern, over plain TCP, CURVE,
// TLS and WebSocket, through a proxy that cuts, stalls and fragments
// connections, and check the sockets' guarantees:
//
//	go test ./internal/chaos -v -faults 10000 -seed 7
//
// The seed fixes each connection's faults; the scheduler still varies.
package chaos
