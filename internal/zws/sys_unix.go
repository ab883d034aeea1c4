//go:build unix

package zws

import "syscall"

const errReset = syscall.ECONNRESET
