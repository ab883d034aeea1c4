package manual

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/discovery"
	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/pattern"
)

func member(t *testing.T, cfg discovery.Config) *discovery.Group {
	group, err := discovery.Join(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { _ = group.Close() })
	return group
}

func TestANodeFindsAHome(t *testing.T) {
	ctx, here, worker, node := soon(t), relocator(t), home(t, jms.Config{Bind: "tcp://127.0.0.1:*"}, "orders"), home(t, jms.Config{})
	member(t, discovery.Config{Node: worker, Bind: here("127.0.0.1:7946")})

	group, err := discovery.Join(discovery.Config{Node: node, Bind: here("127.0.0.1:7947"), Seeds: []string{here("127.0.0.1:7946")}})
	require.NoError(t, err)
	defer group.Close()
	err = node.Send(ctx, jms.Queue("orders"), codec.Text("two teas"))
	require.NoError(t, err)
	assert.Equal(t, "two teas", textOf(t, next(t, worker, "orders").Message))
}

func TestPresence(t *testing.T) {
	ctx, stop := patient(t)
	defer stop()
	group := member(t, discovery.Config{Bind: "127.0.0.1:*"})
	var statuses []string

	err := group.SetStatus("draining")
	require.NoError(t, err)
	fmt.Println(group.Members())
	for event := range group.Watch(ctx) {
		fmt.Println(event.Member.Name, event.Kind, event.Member.Status)
		statuses = append(statuses, event.Member.Status)
		stop()
	}
	assert.Equal(t, []string{"draining"}, statuses)
}

func TestASocketFollowsAService(t *testing.T) {
	ctx, here, push, pull := soon(t), relocator(t), made(t, pattern.NewPush), made(t, pattern.NewPull)
	group := member(t, discovery.Config{Bind: "127.0.0.1:*"})

	addr, err := pull.Bind(here("tcp://*:*"))
	require.NoError(t, err)
	err = group.Offer("resize", addr)
	require.NoError(t, err)
	go group.Follow(ctx, "resize", push)

	require.NoError(t, push.Send(ctx, []byte("photo")))
	assert.Equal(t, "photo", string(heard(t, pull).Frames[0]))
}
