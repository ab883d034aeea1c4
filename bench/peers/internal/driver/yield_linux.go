package driver

import "syscall"

// yield offers the core to another thread, as the C driver does. It does not
// enter Go's scheduler, which would help a library's goroutines along.
func yield() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) }
