package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// untilHangup is for a command that must remove its unfinished files. Normally a closed
// terminal (SIGHUP), or a closed pipe for the output (SIGPIPE), ends the process at once.
// Until stop is called, a closed terminal only ends the context, and a closed pipe only
// fails the write.
func untilHangup(ctx context.Context) (_ context.Context, stop func()) {
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	if signal.Ignored(syscall.SIGHUP) { // as under nohup
		return ctx, func() { signal.Stop(brokenPipes) }
	}
	ctx, cancel := signal.NotifyContext(ctx, syscall.SIGHUP)
	return ctx, func() {
		cancel()
		signal.Stop(brokenPipes)
	}
}
