// Package examples holds one short program in each folder, which README.md
// lists. Each runs with one command:
//
//	go run ./examples/reqrep
//
// The programs use only Skein's public packages. The tests here run them, and
// install Skein as a new user would.
package examples
