// Package chaos has only tests. They run every pattern, over plain TCP, CURVE,
// TLS and WebSocket, through a proxy that cuts, stalls and fragments
// connections, and check the sockets' guarantees:
//
//	go test ./internal/chaos -v -faults 10000 -seed 7
//
// The seed fixes each connection's faults, but not Go's scheduling, so a failure may
// take several runs to repeat. The tests use only Skein's public API, and testenv.
package chaos
