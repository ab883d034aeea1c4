package pattern_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func proxy(t *testing.T, front, back, capture pattern.Socket) {
	spawn(t, func() { assert.ErrorIs(t, pattern.Proxy(t.Context(), front, back, capture), context.Canceled) })
}

func TestProxyCarriesSubscriptionsUpstreamAlsoToALatePublisher(t *testing.T) {
	xsub, xpub, sub := open(t, pattern.NewXSub, defaults), open(t, pattern.NewXPub, defaults), subscribed(t, defaults, "a")
	upstream := bind(t, xsub, anyTCP)
	link(t, anyTCP, xpub, sub)
	proxy(t, xsub, xpub, nil)
	for range 2 {
		pub := open(t, pattern.NewPub, defaults)
		require.NoError(t, pub.Connect(upstream))
		require.NoError(t, pub.WaitSubscriber(patient(t), "a"))
		send(t, pub, "b", "unheard")
		send(t, pub, "a", "heard")
		expect(t, sub, "a", "heard")
	}
}

func TestProxyCopiesBothDirectionsToTheCapture(t *testing.T) {
	router, dealer := open(t, pattern.NewRouter, defaults), open(t, pattern.NewDealer, defaults)
	req, rep := open(t, pattern.NewReq, socket.Config{Identity: "c", OmitRequestID: true}), open(t, pattern.NewRep, defaults)
	capture, tap := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, defaults)
	link(t, anyTCP, router, req)
	link(t, anyTCP, dealer, rep)
	link(t, anyInproc, capture, tap)
	proxy(t, router, dealer, capture)
	serve(t, rep, func(context.Context, socket.Msg) ([][]byte, error) { return frames("a"), nil })

	ask(t, req, "q", "a")
	expect(t, tap, "c", "", "q")
	expect(t, tap, "c", "", "a")
}

func TestProxyCountsAMessageForAFullOrDepartedPeerAndGoesOn(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		router, dealer, worker := open(t, pattern.NewRouter, socket.Config{QueueMessages: 2}), open(t, pattern.NewDealer, defaults), open(t, pattern.NewDealer, defaults)
		full := open(t, pattern.NewDealer, socket.Config{Identity: "full", QueueMessages: 2})
		good := open(t, pattern.NewDealer, socket.Config{Identity: "good"})
		link(t, anyInproc, router, full, good)
		link(t, anyInproc, dealer, worker)
		fill(router, 100_000, []byte("full"))
		proxy(t, router, dealer, nil)

		for _, to := range []string{"full", "gone", "good"} {
			send(t, worker, to, "reply")
		}
		expect(t, good, "reply")
		assert.Equal(t, socket.Drops{Full: 1, NoPeer: 1}, router.Stats().Out.Dropped)
	})
}

func TestProxyRefusesSocketsThatCannotRelay(t *testing.T) {
	pull, push := open(t, pattern.NewPull, defaults), open(t, pattern.NewPush, defaults)
	assert.ErrorContains(t, pattern.Proxy(t.Context(), pull, pull, nil), "cannot flow")
	assert.ErrorContains(t, pattern.Proxy(t.Context(), open(t, pattern.NewRep, defaults), push, nil), "cannot flow")
	assert.ErrorContains(t, pattern.Proxy(t.Context(), pull, push, pull), "cannot take the capture")
}
