package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGetSaysThatItsQueueWasDeletedAndGoesOnWhenItIsBack(t *testing.T) {
	t.Parallel()
	h := startHome(t, "--admin")
	get := start(t, strings.NewReader(""), "get", "queue:q", "--count", "1", "--peer", h.addr)
	idle := start(t, strings.NewReader(""), "get", "queue:q", "--idle", "1h", "--peer", h.addr)
	get.stderr.await(t, "attached to queue:q")
	idle.stderr.await(t, "attached to queue:q")
	h.do("", "admin delete queue:q")
	const deleted = `queue:q has been deleted at node \w+: waiting for a home`
	get.stderr.await(t, deleted)
	idle.stderr.await(t, deleted)

	h.do("", "admin create queue q")
	idle.stderr.await(t, deleted+".*\n.*attached to queue:q")
	succeeds(t, idle.stop())
	h.do("tea", "put queue:q")
	assert.Equal(t, "tea\n", succeeds(t, get.wait()))
}
