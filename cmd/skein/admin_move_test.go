package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

func TestMoveGoesToAnotherQueueOrNode(t *testing.T) {
	a, b := startHome(t, "--admin", "--queue", "parked"), startHome(t)
	a.do("1\n2\n", "put queue:q --property region=eu")
	a.do("3\n", "put queue:q")
	assert.Equal(t, "moved 2 messages from queue:q to queue:parked, and left 0\n", a.do("", "admin move queue:q Queue:parked --selector", "region = 'eu'"))
	assert.JSONEq(t, `{"from": "queue:parked", "to": "queue:q", "done": true, "moved": 2, "left": 0}`, a.do("", "admin move queue:parked queue:q --json --to-peer", b.addr))
	assert.Equal(t, "3\n", a.do("", "browse queue:q"))
	assert.Equal(t, "1\n2\n", b.do("", "browse queue:q"))
}

func TestMoveTakesASubscriptionByAnyOfItsNames(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("", "admin create subscription all --topic t.#")
	for _, name := range []string{"subscription:all", "~durable//all", "queue:~durable//all", "topic:t.# --subscription all"} {
		h.do("x\n", "put topic:t.x")
		assert.Contains(t, h.do("", "admin move "+name+" queue:q"), "moved 1 message from queue:~durable//all", name)
	}
}

func TestMoveThatCannotWorkNamesTheCauseAndLosesNothing(t *testing.T) {
	t.Parallel()
	a, b := startHome(t, "--admin"), startHome(t, "--admin")
	b.do("", "admin create queue small --max-messages 1")
	a.do("1\n2\n3\n", "put queue:q")
	fails(t, a.try("", "admin move queue:q queue:typo"), "has no queue:typo")
	fails(t, a.try("", "admin move queue:q queue:typo --to-peer", b.addr), "has no queue:typo")
	fails(t, a.try("", "admin move queue:q queue:q --to-peer", a.addr), "both the source and the target")
	assert.Contains(t, a.try("", "admin move queue:q topic:t").stderr, "topic:t is no queue")
	assert.Contains(t, a.try("", "admin move queue:q queue:q --to-peer nowhere").stderr, "--to-peer: no scheme")
	fails(t, a.try("", "admin move queue:q queue:small --timeout 3s --to-peer", b.addr), "(?s)moved 1 message, and none is lost.*not done in 3s.*is full")
	assert.Equal(t, "2\n3\n", a.do("", "browse queue:q"))
	assert.Equal(t, "1\n", b.do("", "browse queue:small"))
}

func TestDrainSaysWhenTheNodeCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	a := startHome(t, "--admin", "--queue", "only")
	a.do("1\n2\n", "put queue:q")
	a.do("3\n", "put queue:only")
	b := startHome(t, "--peer", a.addr)

	stuck := a.try("", "admin drain --timeout 3s --json")
	fails(t, stuck, "(?s)queue:only has 1 message: no other linked home.*do not switch the node off")
	var status jms.DrainStatus
	require.NoError(t, json.Unmarshal([]byte(stuck.stdout), &status))
	assert.False(t, status.Done)

	assert.Equal(t, "3\n", a.do("", "get queue:only --count 1"))
	assert.Equal(t, "drained: moved 2 messages, and the node can be switched off\n", a.do("", "admin drain"))
	assert.Equal(t, "1\n2\n", b.do("", "browse queue:q"))
	fails(t, a.try("4\n", "put queue:q --timeout 2s"), "is draining")
	a.do("", "admin undrain")
	a.do("4\n", "put queue:q")
}

func TestDeleteSaysHowManyMessagesItDestroyed(t *testing.T) {
	h := startHome(t, "--admin")
	h.do("", "admin create subscription all --topic t.#")
	h.do("1\n2\n", "put queue:q")
	h.do("1\n", "put topic:t.x")
	assert.Equal(t, "deleted queue:q, and destroyed 2 messages\n", h.do("", "admin delete queue:q"))
	assert.JSONEq(t, `{"deleted": "subscription:all", "destroyed": 1}`, h.do("", "admin delete subscription:all --json"))
	assert.Equal(t, "deleted topic:t.#\n", h.do("", "admin delete topic:t.#"))
}
