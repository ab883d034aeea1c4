package gossipmetrics

import (
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"

	"github.com/skeinmq/skein/discovery"
)

func TestAMemberThatHasFailedIsZero(t *testing.T) {
	c := newCollector(func() discovery.Stats {
		return discovery.Stats{Alive: []string{"a"}, Failed: []discovery.Failure{{Member: discovery.Member{Name: "b"}}}}
	})
	assert.NoError(t, testutil.CollectAndCompare(c, strings.NewReader(`
# HELP skein_gossip_member_up 1 for a member that is online, and 0 for a day after it has failed.
# TYPE skein_gossip_member_up gauge
skein_gossip_member_up{member="a"} 1
skein_gossip_member_up{member="b"} 0
# HELP skein_gossip_members Members in each state, this one included.
# TYPE skein_gossip_members gauge
skein_gossip_members{state="alive"} 1
skein_gossip_members{state="failed"} 1
`), "skein_gossip_member_up", "skein_gossip_members"))
}
