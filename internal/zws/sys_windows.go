package zws

import "syscall"

const errReset = syscall.WSAECONNRESET
