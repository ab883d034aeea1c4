package websocket

import "syscall"

const errReset = syscall.WSAECONNRESET
