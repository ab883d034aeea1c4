package discovery

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/rpc"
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

func TestACallOutlivesTheWithdrawalOfItsServer(t *testing.T) {
	member, client := join(t, Config{}), rpc.NewClient(rpc.ClientConfig{})
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer cancel()
	tasks.Go(func() { assert.ErrorIs(t, member.Follow(ctx, "shop", client), context.Canceled) })

	name, started, release := rpc.Method[bool, string]{Name: "name"}, make(chan struct{}), make(chan struct{})
	offer := func(own string) *Group {
		server := rpc.NewServer(rpc.ServerConfig{})
		t.Cleanup(func() { _ = server.Close() })
		name.Handle(server, func(_ context.Context, slow bool) (string, error) {
			if slow {
				close(started)
				<-release
			}
			return own, nil
		})
		addr, err := server.Bind(anyPort)
		require.NoError(t, err)
		g := join(t, Config{}, member)
		require.NoError(t, g.Offer("shop", addr))
		return g
	}
	old, answered := offer("old"), make(chan error, 1)
	tasks.Go(func() {
		_, err := name.Call(ctx, client, true)
		answered <- err
	})
	<-started
	offer("new")
	require.NoError(t, old.Withdraw("shop"))
	eventually(t, "only the new server is asked", func() bool {
		answers, err := name.CallAll(ctx, client, false)
		return err == nil && len(answers) == 1 && answers[0].Value == "new"
	})
	close(release)
	assert.NoError(t, <-answered)
}
