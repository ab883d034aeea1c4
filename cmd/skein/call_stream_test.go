package main

import (
	"context"
	"io"
	"iter"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern/rpc"
)

func countTo(_ context.Context, n int, send func(int) error) error {
	for i := range n {
		if err := send(i + 1); err != nil {
			return err
		}
	}
	return nil
}

func double(_ context.Context, items iter.Seq2[int, error], send func(int) error) error {
	for n, err := range items {
		if err == nil {
			err = send(2 * n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// handleSum adds the method "sum", which reports each item, and then how its stream ended.
func handleSum(s service) (items <-chan int, ended <-chan error) {
	seen, outcome := make(chan int, 10), make(chan error, 1)
	rpc.ClientStream[int, int]{Name: "sum"}.Handle(s.Server, func(_ context.Context, items iter.Seq2[int, error]) (sum int, err error) {
		defer func() { outcome <- err }()
		for n, err := range items {
			if err != nil {
				return 0, err
			}
			seen <- n
			sum += n
		}
		return sum, nil
	})
	return seen, outcome
}

func TestCallSendsItsInputAsAStream(t *testing.T) {
	s := newService(t, listing)
	_, ended := handleSum(s)
	for input, want := range map[string]string{"1\r\n\r\n2\r\n3": "6\n", "": "0\n"} {
		assert.Equal(t, outcome{stdout: want}, s.call(t, input, "sum"))
		assert.NoError(t, <-ended)
	}
	assert.Equal(t, outcome{stdout: "5\n"}, s.call(t, "1\n", "sum", "5"))
}

func TestCallCancelsAStreamWhoseInputIsCutShort(t *testing.T) {
	s := newService(t, listing)
	items, ended := handleSum(s)
	begin := func() (*job, io.Writer) {
		stdin, input := openInput(t)
		call := start(t, stdin, s.args("sum")...)
		_, err := io.WriteString(input, "1\n")
		require.NoError(t, err)
		<-items
		return call, input
	}

	call, input := begin()
	_, err := io.WriteString(input, "two\n")
	require.NoError(t, err)
	got := call.wait()
	assert.Equal(t, exitFailure, got.status)
	assert.Contains(t, got.stderr, "skein: line 2: not JSON")
	assert.Error(t, <-ended)

	call, _ = begin()
	assert.Equal(t, outcome{exitInterrupted, "", "skein: interrupted\n"}, call.stop())
	assert.Error(t, <-ended)
}

func TestCallAnswersEachItemAsItComes(t *testing.T) {
	s := newService(t, listing)
	rpc.BidiStream[int, int]{Name: "double"}.Handle(s.Server, double)
	stdin, input := openInput(t)
	call := start(t, stdin, s.args("double")...)
	for item, answer := range map[string]string{"1\n": "2\n", "4\n": "8\n"} {
		_, err := io.WriteString(input, item)
		require.NoError(t, err)
		call.stdout.await(t, answer)
	}
	require.NoError(t, input.Close())
	succeeds(t, call.wait())

	const many = 50_000 // several windows of credit
	assert.Equal(t, outcome{stdout: strings.Repeat("42\n", many)}, s.call(t, strings.Repeat("21\n", many), "double"))
}

func TestCallEndsWithAFailedStreamThoughItsInputIsOpen(t *testing.T) {
	s := newService(t, listing)
	rpc.BidiStream[int, int]{Name: "fail"}.Handle(s.Server, func(_ context.Context, _ iter.Seq2[int, error], send func(int) error) error {
		assert.NoError(t, send(1))
		return rpc.Errorf(rpc.Aborted, "enough")
	})
	stdin, _ := openInput(t)
	assert.Equal(t, outcome{exitFailure, "1\n", "skein: aborted: enough\n"}, start(t, stdin, s.args("fail")...).wait())
}

func TestOnlyAGivenTimeoutOrCtrlCEndsAStream(t *testing.T) {
	s := newService(t, listing)
	ended := make(chan struct{}, 2)
	rpc.ServerStream[struct{}, bool]{Name: "watch"}.Handle(s.Server, func(ctx context.Context, _ struct{}, send func(bool) error) error {
		_, timed := ctx.Deadline()
		assert.NoError(t, send(timed))
		<-ctx.Done()
		ended <- struct{}{}
		return ctx.Err()
	})

	// The deadline of a job's context would be the call's, as no real Ctrl-C is.
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	var stdout transcript
	status := make(chan int, 1)
	go func() { status <- run(ctx, s.args("watch", "{}"), strings.NewReader(""), &stdout, io.Discard) }()
	assert.Equal(t, "false", stdout.await(t, `(\w+)\n`), "the handler has a deadline")
	interrupt()
	assert.Equal(t, exitInterrupted, <-status)
	<-ended

	got := s.call(t, "", "watch", "{}", "--timeout", "500ms")
	assert.Equal(t, exitFailure, got.status)
	assert.Equal(t, "true\n", got.stdout)
	assert.Contains(t, got.stderr, "timed out: the call did not end within 500ms")
}
