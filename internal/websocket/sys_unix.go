//go:build unix

package websocket

import "syscall"

const errReset = syscall.ECONNRESET
