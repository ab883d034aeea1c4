package discovery

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestASocketFollowsInstancesAsTheyComeAndGo(t *testing.T) {
	client, push := join(t, Config{}), pattern.NewPush(socket.Config{})
	defer push.Close()
	ctx, cancel := context.WithCancel(t.Context())
	followed := make(chan error)
	go func() { followed <- client.Follow(ctx, "resize", push) }()
	peers := func(want int) {
		t.Helper()
		eventually(t, "the number of peers", func() bool { return len(push.Stats().Peers) == want })
	}

	var instances []*Group
	for _, service := range []string{"resize", " resize ", "other", "resize"} {
		pull := pattern.NewPull(socket.Config{})
		defer pull.Close()
		addr, err := pull.Bind(anyPort)
		require.NoError(t, err)
		g := join(t, Config{}, client)
		require.NoError(t, g.Offer(service, addr))
		instances = append(instances, g)
	}
	peers(3)
	require.NoError(t, instances[0].Withdraw("resize"))
	peers(2)
	require.NoError(t, instances[1].Close())
	peers(1)
	cancel()
	require.ErrorIs(t, <-followed, context.Canceled)
	peers(0)

	assert.ErrorContains(t, client.Offer("resize", "inproc://a"), "other processes can reach only")
	assert.ErrorContains(t, client.Offer("resize", anyPort), "give the endpoint that Bind returned")
}
