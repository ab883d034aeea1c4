package pattern_test

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func TestOverflowPoliciesOnBothSides(t *testing.T) {
	feed := [][]string{{"eur", "1"}, {"gbp", "2"}, {"eur", "3"}, {"eur", "4"}, {"usd", "5"}}
	for name, c := range map[string]struct {
		policy socket.Overflow
		want   []string
		drops  socket.Drops
	}{
		"drop newest": {socket.DropNewest, []string{"eur|1", "gbp|2", "eur|3"}, socket.Drops{Full: 2}},
		"drop oldest": {socket.DropOldest, []string{"eur|3", "eur|4", "usd|5"}, socket.Drops{Full: 2}},
		"keep latest": {socket.KeepLatest, []string{"eur|4", "gbp|2", "usd|5"}, socket.Drops{Replaced: 2}},
	} {
		cfg := socket.Config{Overflow: c.policy, QueueMessages: 3}
		sendFeed := func(t *testing.T, s sender) {
			for _, m := range feed {
				send(t, s, m...)
				synctest.Wait()
			}
		}
		t.Run(name+" at a subscriber", func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				pub, sub := open(t, pattern.NewPub, defaults), subscribed(t, cfg, "")
				link(t, anyInproc, pub, sub)
				synctest.Wait()
				sendFeed(t, pub)
				assert.Equal(t, c.want, waiting(sub))
				assert.Equal(t, c.drops, sub.Stats().In.Dropped)
			})
		})
		t.Run(name+" at a publisher", func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				pub := open(t, pattern.NewPub, cfg)
				sub := dialAs(t, bind(t, pub, anyInproc), "SUB")
				sub.send("\x01")
				synctest.Wait()
				require.NoError(t, pub.Send(t.Context(), make([]byte, 2<<20))) // holds up the writer
				synctest.Wait()
				sendFeed(t, pub)
				sub.frame()
				for _, want := range c.want {
					assert.Equal(t, want, sub.frame()+"|"+sub.frame())
				}
				assert.Equal(t, c.drops, pub.Stats().Peers[0].Out.Dropped)
			})
		})
		t.Run(name+" at a push with no peer", func(t *testing.T) {
			testenv.Bubble(t, func(t *testing.T) {
				push, pull := open(t, pattern.NewPush, cfg), open(t, pattern.NewPull, defaults)
				sendFeed(t, push)
				link(t, anyInproc, push, pull)
				assert.Equal(t, c.want, waiting(pull))
				assert.Equal(t, c.drops, push.Stats().Out.Dropped)
			})
		})
	}
}

func TestKeepLatestNeverReroutesAValueBehindALaterOne(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push, pull := open(t, pattern.NewPush, socket.Config{Overflow: socket.KeepLatest}), open(t, pattern.NewPull, defaults)
		addr := bind(t, push, anyInproc)
		stalled := dialAs(t, addr, "PULL")
		require.NoError(t, push.Send(t.Context(), make([]byte, 2<<20)))
		synctest.Wait()
		send(t, push, "eur", "old")
		join(t, addr, push, pull)
		send(t, push, "gbp", "for the stalled peer")
		send(t, push, "eur", "new")
		require.NoError(t, stalled.Close())
		assert.Equal(t, []string{"eur|new"}, waiting(pull))
	})
}

func TestKeepLatestTakesSingleFramesAsOneTopic(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		push, pull := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, socket.Config{Overflow: socket.KeepLatest})
		link(t, anyInproc, pull, push)
		sendNumbered(t, push, 0, 100, 0)
		synctest.Wait()
		assert.Equal(t, []int{99}, receiveAll(pull))
	})
}
