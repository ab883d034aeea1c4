package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func startOrders(t *testing.T) home {
	h := startHome(t, "--admin")
	h.do("", "admin create queue q --dedup-window 10m --ordered")
	return h
}

func TestPutStoresAnIDOnceAndTellsOfRepeats(t *testing.T) {
	h := startOrders(t)
	assert.Empty(t, h.try(numbered(2), "put queue:q --id-prefix day-").stderr)
	got := h.try(numbered(3), "put queue:q --id-prefix day-")
	succeeds(t, got)
	assert.Contains(t, got.stderr, `2 repeats not stored again, the first at line 1 with the id "day-1"`)
	assert.Contains(t, h.try("lost", "put queue:q --id day-3").stderr, "1 repeat not")
	h.do("again", "put queue:q --id day-3 --allow-repeat")
	assert.Equal(t, numbered(3)+"again\n", h.do("", "browse queue:q"))
	assert.Regexp(t, `REPEATS +WAITING\nq .* 3 +0\n`, h.do("", "admin list queues"))
}

func TestOneIDForManyLinesIsAFailure(t *testing.T) {
	fails(t, startOrders(t).try("a\nb\n", "put queue:q --id x"), "1 message confirmed.*line 2: --id is for one message")
}

func TestMessagesThatGetAndPutMoveAreNoRepeats(t *testing.T) {
	h := startOrders(t)
	h.do("", "admin create queue aside")
	h.do(numbered(3), "put queue:q")
	take := func(from string) string { return h.do("", "get -f envelope --idle 1ms", from) }
	h.do(take("queue:q"), "put queue:aside -f envelope")
	h.do(take("queue:aside"), "put queue:q -f envelope")
	assert.Equal(t, numbered(3), h.do("", "browse queue:q"))

	saved := take("queue:q")
	assert.Contains(t, h.try(saved, "put queue:q -f envelope --no-allow-repeat").stderr, "3 repeats")
	assert.Empty(t, h.try(saved, "put queue:q -f envelope --id-prefix new-").stderr)
	assert.Contains(t, h.try(saved, "put queue:q -f envelope --id-prefix new-").stderr, "3 repeats")
}

// A get that waited out batchTime before each Ack would not finish within testTimeout.
func TestGetTakesAllOfALongGroupInOrder(t *testing.T) {
	h, lines := startHome(t, "--admin"), numbered(2000)
	h.do("", "admin create queue orders --ordered --storage transient")
	h.do(lines, "put queue:orders --group ann")
	h.do("urgent", "put queue:orders --group ann --priority 9")
	assert.Regexp(t, `WAITING +REPEATS\norders .* 2000 +0\n`, h.do("", "top --count 1"))
	first := h.do("", "get queue:orders --count 50")
	assert.Equal(t, numbered(50), first)
	assert.Equal(t, lines+"urgent\n", first+h.do("", "get queue:orders --idle 1ms"))
}
