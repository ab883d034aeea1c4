// Package child runs the other end of a benchmark as a second process.
// It imports no other package of Skein.
//
// The child prints its address as one line, and must exit when its standard
// input ends. The kernel closes that pipe however the parent dies, so no
// child outlives a parent that was killed, on any operating system.
package child

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

// exitGrace is how long a child may take to exit before it is killed.
const exitGrace = 5 * time.Second

// Run starts the command argv, passes the address that it prints to ready,
// and keeps it running until ctx ends. Like a server, it always returns an
// error: that of ctx, or one that says why the child went first.
func Run(ctx context.Context, argv []string, ready func(addr string)) error {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	var stderr bytes.Buffer
	cmd.Stderr, cmd.Cancel, cmd.WaitDelay = &stderr, stdin.Close, exitGrace
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start the second process: %w", err)
	}

	if line, err := bufio.NewReader(stdout).ReadString('\n'); err == nil {
		ready(strings.TrimSpace(line))
	}
	_ = cmd.Wait() // ProcessState tells how it ended
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if line, _, _ := strings.Cut(strings.TrimSpace(stderr.String()), "\n"); line != "" {
		return fmt.Errorf("the second process ended (%v): %s", cmd.ProcessState, line)
	}
	return fmt.Errorf("the second process ended (%v)", cmd.ProcessState)
}
