package driver

import (
	"context"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEveryCallHasItsOwnOrderAndDeadline(t *testing.T) {
	task, all := Task{Workload: Workload{Peers: 4}, Count: 20}, orders()
	var mu sync.Mutex
	sent, contexts := map[int]bool{}, map[context.Context]bool{}
	echo := func(ctx context.Context, i int) (order, error) {
		_, ok := ctx.Deadline()
		assert.True(t, ok)
		mu.Lock()
		defer mu.Unlock()
		sent[i], contexts[ctx] = true, true
		return all[i], nil
	}
	require.NoError(t, timeEchoes(t.Context(), task, slices.Repeat([]echoFunc{echo}, task.Peers)))
	assert.Len(t, sent, 4*20)
	assert.Len(t, contexts, 4*(Warmup(20)+20))
}

func TestTheReplyToAnotherCallFailsTheRow(t *testing.T) {
	all := orders()
	late := func(_ context.Context, i int) (order, error) { return all[min(i, 10)], nil }
	err := timeEchoes(t.Context(), Task{Workload: Workload{Peers: 1}, Count: 20}, []echoFunc{late})
	assert.ErrorIs(t, err, errWrongOrder)
}

func TestAStreamThatLosesAnItemFailsTheRow(t *testing.T) {
	losing := func(i int) error {
		kept := slices.Delete(orders()[:20], i, i+1)
		return timeList(t.Context(), Task{Workload: Workload{Peers: 1}, Count: 20},
			func(_ context.Context, count int, receive func(order) error) error {
				return sendList(kept, min(count, len(kept)), receive)
			})
	}
	assert.ErrorIs(t, losing(10), errWrongOrder)
	assert.ErrorContains(t, losing(19), "had 19 orders, not 20")
}
