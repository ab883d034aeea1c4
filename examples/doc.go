// Package examples holds one short program in each folder. Each needs no
// arguments and exits by itself:
//
//	go run ./examples/reqrep
//
// The programs use only Skein's public packages, and the test here runs them.
package examples
