package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/skeinmq/skein/bench/peers/internal/driver"
)

const (
	// exitGrace is how long a driver may take to exit before it is killed.
	exitGrace = 5 * time.Second
	// failureGrace is how long one side has to fail after the other has. The first
	// to exit may only have lost its connection, and the second knows why.
	failureGrace = time.Second
)

// A launcher runs one library's drivers.
type launcher struct {
	program
	pin []string // the prefix of a command that pins it to one core
}

// pinCommand returns a prefix that pins a command to a core that we may use.
func pinCommand(ctx context.Context) ([]string, error) {
	out, err := exec.CommandContext(ctx, "taskset", "-cp", strconv.Itoa(os.Getpid())).Output()
	if err != nil {
		return nil, fmt.Errorf("install taskset, from util-linux: %w", err)
	}
	last := regexp.MustCompile(`\d+$`).Find(bytes.TrimSpace(out))
	return []string{"taskset", "-c", string(last)}, nil
}

// run runs both sides of t, and returns what they measured and their CPU time.
// If t has a Profile, that is the start of the name of each side's.
func (l launcher) run(ctx context.Context, t driver.Task) (res driver.Result, cpu time.Duration, err error) {
	ctx, stop := context.WithCancel(ctx)
	var wg sync.WaitGroup
	var used [2]time.Duration
	defer func() {
		stop()
		wg.Wait()
		cpu = used[0] + used[1]
	}()
	lines, failures := make(chan string), make(chan error, len(used))
	start := func(side int, role, endpoint string) {
		t := t
		t.Role, t.Endpoint = role, endpoint
		if t.Profile != "" {
			t.Profile += "-" + role + ".pprof"
		}
		wg.Go(func() {
			var err error
			if used[side], err = l.exec(ctx, t, lines); err != nil {
				failures <- fmt.Errorf("%s: %w", role, err)
			}
		})
	}

	if t.Client == "" {
		start(0, t.Server, "inproc://peers")
	} else {
		start(0, t.Server, "tcp://127.0.0.1:0")
	}
	for {
		select {
		case <-ctx.Done():
			return res, 0, context.Cause(ctx)
		case first := <-failures:
			select {
			case err = <-failures:
			case <-time.After(failureGrace):
			}
			return res, 0, cmp.Or(context.Cause(ctx), errors.Join(first, err))
		case line := <-lines:
			if strings.HasPrefix(line, "{") {
				err = json.Unmarshal([]byte(line), &res)
				return res, 0, err
			}
			if strings.HasPrefix(line, "tcp://") {
				start(1, t.Client, line)
			}
		}
	}
}

// exec runs one driver until it exits or ctx ends. A driver exits when its
// standard input ends, and the kernel ends that however this process dies.
func (l launcher) exec(ctx context.Context, t driver.Task, lines chan<- string) (cpu time.Duration, err error) {
	argv, env := l.command(t)
	if t.OneCore {
		argv = slices.Concat(l.pin, argv)
	}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return 0, err
	}
	var stderr bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.Cancel, cmd.WaitDelay = append(os.Environ(), env...), &stderr, stdin.Close, exitGrace
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
		select {
		case lines <- scanner.Text():
		case <-ctx.Done():
		}
	}
	if err = cmd.Wait(); err != nil {
		err = fmt.Errorf("%w: %s", err, bytes.TrimSpace(stderr.Bytes()))
	}
	return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), err
}
