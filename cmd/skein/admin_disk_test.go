package main

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/jms"
)

func TestTheDiskIsListed(t *testing.T) {
	_, inMemory := listen(t, "node", "--admin")
	fails(t, feed(t, "", "admin", "list", "disk", "--peer", inMemory), "keeps its messages in memory")

	h := startHome(t, "--admin")
	h.do("tea", "put queue:q")
	assert.Regexp(t, `^ *SIZE +FREE +USED +ROOM +SYNCS +MEAN SYNC +STATE\n *(\d+ +){5}[\d.]+ms `, h.do("", "admin list disk"))
	var disk jms.DiskStats
	require.NoError(t, json.Unmarshal([]byte(h.do("", "admin list disk --json")), &disk))
	assert.Positive(t, disk.UsedBytes)
	assert.Positive(t, disk.Syncs.Count)
}

func TestTheListingOfADiskNamesItsProblem(t *testing.T) {
	assert.Contains(t, diskList{Full: true, StalledSeconds: 0.2}.String(), " full\n")
	assert.Contains(t, diskList{StalledSeconds: 7.5}.String(), "has taken 7s so far")
}
