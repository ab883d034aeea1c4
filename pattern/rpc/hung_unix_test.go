//go:build unix

package rpc_test

import (
	"context"
	"errors"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/rpc"
)

func TestFewCallsGoToAFrozenProcessAndItRunsNoneThatHasExpired(t *testing.T) {
	t.Parallel()
	var l ledger
	var processes []process
	c := dial(t, rpc.ClientConfig{})
	for i := range 3 {
		endpoint := "tcp://127.0.0.1:" + testenv.CallPorts.Free(t)
		processes = append(processes, startProcess(t, endpoint, &l))
		require.NoError(t, c.Connect(endpoint))
		require.NoError(t, c.WaitPeers(patient(t), i+1))
	}
	frozen := processes[1]
	require.NoError(t, frozen.Signal(syscall.SIGSTOP))
	_, err := syscall.Wait4(frozen.Pid, nil, syscall.WUNTRACED, nil)
	require.NoError(t, err)

	var expired []int
	for n := range 1000 {
		_, err := runJob.Call(within(t, time.Second), c, job{Number: n})
		if errors.Is(err, context.DeadlineExceeded) {
			expired = append(expired, n)
		} else {
			require.NoError(t, err)
		}
	}
	t.Logf("%d of 1,000 calls timed out", len(expired))
	assert.NotEmpty(t, expired)
	assert.Less(t, len(expired), 10)

	require.NoError(t, frozen.Signal(syscall.SIGCONT))
	_, err = runJob.CallAll(patient(t), c, job{Number: 1000})
	require.NoError(t, err)
	for _, p := range processes {
		p.stop()
	}
	assert.EqualValues(t, 3, l.runs[1000])
	for _, n := range expired {
		assert.Zero(t, l.runs[n])
	}
}
