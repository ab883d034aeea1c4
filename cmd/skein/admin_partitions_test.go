package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestPartitionsAreShownAndSet(t *testing.T) {
	h := startHome(t, "--admin")
	id := h.stderr.await(t, `node (\S+)\n`)
	fails(t, h.try("", "admin partitions queue:q"), "no queue:q that is ordered")
	h.do("", "admin create queue q --ordered")
	got := h.try("", "admin partitions queue:q --json")
	assert.Equal(t, "[]\n", succeeds(t, got))
	assert.Contains(t, got.stderr, "has no partitions")

	h.do("tea", "put queue:q --group ann")
	assert.Regexp(t, `^PARTITION +HOME\n +1 +`+id+"\n$", h.do("", "admin partitions queue:q"))

	got = h.try("", "admin partitions queue:q --set", id+", spare")
	succeeds(t, got)
	assert.Regexp(t, `(?s)the list was `+id+`\n.*most groups and ids have moved.*node spare is new`, got.stderr)
	assert.JSONEq(t, fmt.Sprintf(`[{"partition":1,"home":%q},{"partition":2,"home":"spare"}]`, id), h.do("", "admin partitions queue:q --json"))
	fails(t, h.try("", "admin partitions queue:q --set", h.addr), "is not a node's id")
	for _, typo := range []string{"SPARE", id[:8]} {
		fails(t, h.try("", "admin partitions queue:q --set", typo), "whole and in that letter case")
	}
}

func TestALostHomesPartitionCanBeGivenToAnother(t *testing.T) {
	t.Parallel()
	kept, lost := startOrders(t), startOrders(t)
	keptID, lostID := kept.stderr.await(t, `node (\S+)\n`), lost.stderr.await(t, `node (\S+)\n`)
	kept.do("", "admin partitions queue:q --set", lostID)
	kept.do("first", "put queue:q --group ann --peer", lost.addr)
	assert.Equal(t, "first\n", lost.do("", "get queue:q --count 1"))
	lost.stop()
	fails(t, kept.try("waits", "put queue:q --group ann --timeout 1s"), lostID+".*skein admin partitions")

	kept.do("", "admin partitions queue:q --set", keptID)
	kept.do("second", "put queue:q --group ann")
	assert.Equal(t, "second\n", kept.do("", "browse queue:q"))
}
