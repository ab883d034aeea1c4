package zmq4compat_test

import (
	"context"
	"log"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern/zmq4compat"
	"github.com/skeinmq/skein/socket"
)

// onEachDroppingRouter runs a program on go-zeromq's ROUTER, and then on the adapter's
// with the option that should make it the same.
func onEachDroppingRouter(t *testing.T, timeout time.Duration, program func(t *testing.T, router zmq4.Socket)) {
	t.Run("zmq4", func(t *testing.T) { program(t, closing(t, zmq4.NewRouter(t.Context(), zmq4.WithTimeout(timeout)))) })
	t.Run("skein", func(t *testing.T) {
		program(t, closing(t, zmq4compat.NewRouter(t.Context(), zmq4compat.WithTimeout(timeout), zmq4compat.WithDropUnroutable(true))))
	})
}

func message(frames ...string) zmq4.Msg { return zmq4.NewMsgFromString(frames) }

func TestADroppingRouterDropsForAnUnknownPeerAndServesTheOthers(t *testing.T) {
	onEachDroppingRouter(t, time.Minute, func(t *testing.T, router zmq4.Socket) {
		ada := original.socket(t, zmq4.Dealer, options{id: "ada"})
		require.NoError(t, ada.Dial(listen(t, router)))
		send(t, ada, "hello")
		expect(t, router, "ada", "hello")
		assert.NoError(t, router.Send(message("grace", "lost")))
		assert.NoError(t, router.SendMulti(message("grace", "lost", "too")))
		send(t, router, "ada", "reply")
		expect(t, ada, "reply")
	})
}

func TestADroppingRouterDropsForAPeerThatHasLeft(t *testing.T) {
	for name, link := range map[string]func(t *testing.T, router, peer zmq4.Socket) error{
		"it listens": func(t *testing.T, router, peer zmq4.Socket) error { return peer.Dial(listen(t, router)) },
		"it dials":   func(t *testing.T, router, peer zmq4.Socket) error { return router.Dial(listen(t, peer)) },
	} {
		t.Run(name, func(t *testing.T) {
			onEachDroppingRouter(t, time.Minute, func(t *testing.T, router zmq4.Socket) {
				ada := adapter.socket(t, zmq4.Dealer, options{id: "ada"})
				require.NoError(t, link(t, router, ada))
				send(t, ada, "hello")
				expect(t, router, "ada", "hello")
				require.NoError(t, ada.Close())
				// go-zeromq has no event for a departure, and until it notices one a write may fail.
				require.Eventually(t, func() bool {
					for range 100 {
						if router.Send(message("ada", "lost")) != nil {
							return false
						}
					}
					return true
				}, 10*time.Second, time.Millisecond)
			})
		})
	}
}

func TestADroppingRouterWaitsForItsFirstPeerAndThenDrops(t *testing.T) {
	const timeout = 20 * time.Millisecond
	onEachDroppingRouter(t, timeout, func(t *testing.T, router zmq4.Socket) {
		listen(t, router)
		began := time.Now()
		assert.NoError(t, router.Send(message("ada", "lost")))
		assert.GreaterOrEqual(t, time.Since(began), timeout)
	})
}

func TestOnlyTheOptionSilencesTheErrorForAPeerThatHasLeft(t *testing.T) {
	for _, c := range []struct {
		drop, dials bool
		want        error
	}{{false, false, socket.ErrUnknownPeer}, {false, true, zmq4.ErrClosedConn}, {true, false, nil}, {true, true, nil}} {
		testenv.Bubble(t, func(t *testing.T) {
			logged := make(lines, 100)
			router := closing(t, zmq4compat.NewRouter(t.Context(), zmq4compat.WithDropUnroutable(c.drop),
				zmq4compat.WithConfig(socket.Config{Logger: slog.New(slog.NewTextHandler(logged, &slog.HandlerOptions{Level: slog.LevelDebug}))})))
			ada := adapter.socket(t, zmq4.Dealer, options{id: "ada"})
			listener, dialler := router, ada
			if c.dials {
				listener, dialler = ada, router
			}
			require.NoError(t, listener.Listen("inproc://left"))
			require.NoError(t, dialler.Dial("inproc://left"))
			require.NoError(t, ada.Close())
			synctest.Wait()
			for len(logged) > 0 {
				<-logged
			}
			require.ErrorIs(t, router.Send(message("ada", "lost")), c.want)
			dropped, err := router.GetOption(zmq4compat.OptionDropped)
			require.NoError(t, err)
			assert.Equal(t, map[bool]uint64{true: 1}[c.drop], dropped)
			if c.drop {
				assert.Regexp(t, "level=DEBUG .*dropped.* identity=ada", <-logged)
			}
		})
	}
}

func TestWithLoggerIsSilentAboutUnroutableMessages(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		logged := make(lines, 100)
		router := closing(t, zmq4compat.NewRouter(t.Context(), zmq4compat.WithDropUnroutable(true), zmq4compat.WithLogger(log.New(logged, "", 0))))
		require.NoError(t, router.Listen("inproc://silent"))
		require.NoError(t, router.Send(message("ada", "lost")))
		dropped, err := router.GetOption(zmq4compat.OptionDropped)
		require.NoError(t, err)
		assert.Equal(t, uint64(1), dropped)
		assert.Empty(t, logged)
	})
}

func TestADroppingRouterStillReportsOtherFailures(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		router := zmq4compat.NewRouter(t.Context(), zmq4compat.WithDropUnroutable(true), zmq4compat.WithTimeout(time.Second))
		stalled := adapter.socket(t, zmq4.Dealer, options{id: "ada"})
		require.NoError(t, router.Listen("inproc://failures"))
		require.NoError(t, stalled.Dial("inproc://failures"))
		synctest.Wait()
		assert.ErrorContains(t, router.Send(message("ada")), "at least one more frame")
		var err error
		for i := 0; i < 10_000 && err == nil; i++ {
			err = router.Send(zmq4.NewMsgFrom([]byte("ada"), make([]byte, 64<<10)))
		}
		assert.Equal(t, context.DeadlineExceeded, err)
		assert.Error(t, router.Close())
		assert.Equal(t, context.Canceled, router.Send(message("grace", "late")))
	})
}

func TestOtherSocketTypesIgnoreTheOptionToDrop(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		dealer := closing(t, zmq4compat.NewDealer(t.Context(), zmq4compat.WithDropUnroutable(true), zmq4compat.WithTimeout(time.Second)))
		assert.Equal(t, context.DeadlineExceeded, dealer.Send(message("kept")))
	})
}
