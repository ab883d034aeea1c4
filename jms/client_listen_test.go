package jms

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
)

// listenAndInvoice runs a Transacted listener that sends an invoice for each order.
func listenAndInvoice(t *testing.T, s *Session, options ...SendOption) <-chan error {
	c, ended := consume(t, s, orders, ConsumerConfig{}), make(chan error, 1)
	go func() {
		ended <- c.Listen(within(t, time.Hour), func(ctx context.Context, _ *Delivery) error {
			return s.Send(ctx, invoices, codec.Text("x"), options...)
		})
	}()
	synctest.Wait()
	return ended
}

func TestCloseWakesAListenerWhoseCommitWaits(t *testing.T) {
	for _, waitsFor := range []string{"home", "room"} {
		for _, closes := range []string{"session", "node"} {
			t.Run(waitsFor+"/"+closes, func(t *testing.T) {
				testenv.Bubble(t, func(t *testing.T) {
					home, n := pair(t, queues(QueueConfig{}, "orders"))
					if waitsFor == "room" {
						require.NoError(t, home.DeclareQueue("invoices", QueueConfig{MaxMessages: 1}))
						send(t, n, invoices, "fills it")
					}
					send(t, n, orders, "a")
					s := transacted(t, n)
					ended, began := listenAndInvoice(t, s), time.Now()
					require.NoError(t, map[string]func() error{"session": s.Close, "node": n.Close}[closes]())
					assert.ErrorIs(t, <-ended, net.ErrClosed)
					assert.Zero(t, time.Since(began))

					receive(t, consume(t, home, orders, ConsumerConfig{}), "a")
					require.NoError(t, home.DeclareQueue("invoices", QueueConfig{}))
					time.Sleep(time.Second)
					assert.NotContains(t, browse(t, home, invoices), "x")
				})
			})
		}
	}
}

func TestListenerWaitsAMomentAfterCloseForACommitThatItsHomeHas(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		d := &slowDisk{Store: newDisk()}
		home := startOn(t, d, Config{Bind: endpoint(t, "home"), Resources: queues(QueueConfig{}, "orders", "invoices")})
		n := join(t, home)
		s := transacted(t, n)
		send(t, n, orders, "a")
		var sync chan error
		stall := SendOption{func(*draft) { sync = d.stall(t) }}
		ended := listenAndInvoice(t, s, stall)
		require.NoError(t, s.Close())
		time.Sleep(gracePeriod / 2)
		require.Empty(t, ended)
		d.gate.Store(nil)
		sync <- nil
		assert.ErrorIs(t, <-ended, net.ErrClosed)
		assert.Equal(t, []string{"x"}, browse(t, home, invoices))
	})
}

func TestCloseLetsACallOfCommitGoOn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		home, n := pair(t, queues(QueueConfig{}, "orders"))
		s := transacted(t, n)
		require.NoError(t, s.Send(soon(t), invoices, codec.Text("x")))
		time.AfterFunc(time.Second, func() { assert.NoError(t, s.Close()) })
		time.AfterFunc(10*time.Second, func() { assert.NoError(t, home.DeclareQueue("invoices", QueueConfig{})) })
		require.NoError(t, s.Commit(soon(t)))
		assert.Equal(t, []string{"x"}, browse(t, home, invoices))
	})
}
