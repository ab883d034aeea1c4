package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
)

const (
	anyPort     = "tcp://127.0.0.1:*"
	testTimeout = 30 * time.Second
)

// transcript is an output that a test can wait on.
type transcript struct{ testenv.Transcript }

// await returns the last group of expr, once the output matches.
func (s *transcript) await(t *testing.T, expr string) string {
	t.Helper()
	re := regexp.MustCompile(expr)
	require.Eventually(t, func() bool { return re.MatchString(s.String()) }, testTimeout, time.Millisecond, "waiting for %s in %s", expr, s)
	groups := re.FindStringSubmatch(s.String())
	return groups[len(groups)-1]
}

// A job is a command that runs beside its test.
type job struct {
	stdout, stderr transcript
	interrupt      func()
	done           chan struct{}
	status         int
}

func start(t *testing.T, stdin io.Reader, args ...string) *job {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	j := &job{interrupt: cancel, done: make(chan struct{})}
	go func() {
		defer close(j.done)
		j.status = run(ctx, args, stdin, &j.stdout, &j.stderr)
	}()
	t.Cleanup(func() { j.stop() })
	return j
}

// listen starts a command that binds, and returns its endpoint.
func listen(t *testing.T, args ...string) (*job, string) {
	t.Helper()
	j := start(t, strings.NewReader(""), append(args, "--bind", anyPort)...)
	return j, j.endpoint(t)
}

func (j *job) endpoint(t *testing.T) string {
	t.Helper()
	return j.stderr.await(t, `listening on (\S+)\n`)
}

func (j *job) wait() outcome {
	<-j.done
	return outcome{j.status, j.stdout.String(), j.stderr.String()}
}

func (j *job) stop() outcome {
	j.interrupt()
	return j.wait()
}

func feed(t *testing.T, stdin string, args ...string) outcome {
	return start(t, strings.NewReader(stdin), args...).wait()
}

func succeeds(t *testing.T, got outcome) string {
	t.Helper()
	require.Equal(t, exitOK, got.status, got.stderr)
	return got.stdout
}

func bind(t *testing.T, s pattern.Socket) string {
	t.Helper()
	t.Cleanup(func() { _ = s.Close() })
	addr, err := s.Bind(anyPort)
	require.NoError(t, err)
	return addr
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func withDefaults(names []string) map[string]jms.QueueConfig {
	configs := make(map[string]jms.QueueConfig)
	for _, name := range names {
		configs[name] = jms.QueueConfig{}
	}
	return configs
}
