package discovery

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func TestANodeListsTheMembersOfItsGroup(t *testing.T) {
	a, b := open(t), open(t, "orders")
	admin := a.Admin(a.ID())
	_, err := admin.Members(t.Context())
	require.ErrorIs(t, err, jms.ErrInvalid)
	assert.ErrorContains(t, err, "no discovery")

	first := join(t, Config{Name: "a", Node: a})
	second := join(t, Config{Name: "b", Node: b, Status: "busy"}, first)
	var wire cable
	join(t, Config{Name: "c", tap: wire.tap}, first)
	agree(t, "a b c", first)
	require.NoError(t, a.Send(t.Context(), jms.Queue("orders"), codec.Text("links them")))
	wire.cut()

	var members []jms.GossipMember
	eventually(t, "only c has failed", func() bool {
		members, err = admin.Members(t.Context())
		return err == nil && len(members) == 3 && members[1].State == "alive" && members[1].Node != "" && members[2].State == "failed"
	})
	assert.True(t, members[0].Self)
	assert.Equal(t, jms.GossipMember{
		Name: "b", Address: second.Address(), State: "alive", Status: "busy", Node: b.ID(),
		Endpoints: b.Endpoints(), Homes: []jms.Destination{"queue:orders"}, Linked: true,
	}, members[1])
	assert.False(t, members[2].FailedSince.IsZero())

	require.NoError(t, first.Close())
	_, err = admin.Members(t.Context())
	assert.ErrorIs(t, err, jms.ErrInvalid)
}
