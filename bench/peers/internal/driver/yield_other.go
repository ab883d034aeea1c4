//go:build !linux

package driver

// yield does nothing where Go cannot call sched_yield.
func yield() {}
