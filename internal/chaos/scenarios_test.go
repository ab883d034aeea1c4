package chaos

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

var defaults socket.Config

// When a PUSH socket dials only one endpoint, even rerouted messages keep their order.
func pushToOne(r *run) {
	push, pull := open(r, pattern.NewPush, defaults), open(r, pattern.NewPull, defaults)
	r.link(pull, push)
	r.transfer(push, r.ledger(true), pull)
}

func pushToMany(r *run) {
	push, a, b := open(r, pattern.NewPush, defaults), open(r, pattern.NewPull, defaults), open(r, pattern.NewPull, defaults)
	r.link(push, a, b)
	r.transfer(push, r.ledger(false), a, b)
}

// The receiver has memory for only one of the largest messages, so it reads those one at a time.
func manyToOne(r *run) {
	const largest = 2 << 20
	pull := open(r, pattern.NewPull, socket.Config{MaxMessageSize: largest, MaxMemory: largest})
	var last atomic.Uint64
	for range 4 {
		push := open(r, pattern.NewPush, defaults)
		r.link(pull, push)
		r.loop(func(uint64) error { return push.Send(r.ctx, message(last.Add(1))...) })
	}
	r.receive(pull, r.ledger(true))
}

func pair(r *run) {
	a, b := open(r, pattern.NewPair, defaults), open(r, pattern.NewPair, defaults)
	r.link(a, b)
	r.transfer(a, r.ledger(true), b)
	r.transfer(b, r.ledger(true), a)
}

type publisher interface {
	sender
	WaitSubscriber(context.Context, string) error
}

func (r *run) publish(pub publisher) {
	r.loop(func(n uint64) error {
		return errors.Join(pub.WaitSubscriber(r.ctx, "#"), pub.Send(r.ctx, message(n)...))
	})
}

func pubSub(r *run) {
	pub := open(r, pattern.NewPub, socket.Config{Overflow: socket.DropOldest})
	for range 2 {
		sub := open(r, pattern.NewSub, defaults)
		require.NoError(r.t, sub.Subscribe("#"))
		r.link(pub, sub)
		r.receive(sub, r.ledger(true))
	}
	r.publish(pub)
}

func xpubXSub(r *run) {
	xpub, xsub := open(r, pattern.NewXPub, socket.Config{Overflow: socket.Wait}), open(r, pattern.NewXSub, defaults)
	require.NoError(r.t, xsub.Subscribe("#"))
	r.link(xsub, xpub)
	r.publish(xpub)
	r.receive(xsub, r.ledger(true))
	subscribers := 0
	r.loop(func(uint64) error {
		m, err := xpub.Recv(r.ctx)
		if err == nil {
			subscribers += 2*int(m.Frames[0][0]) - 1
			assert.Contains(r.t, []int{0, 1}, subscribers, "subscriptions and cancellations alternate")
		}
		return err
	})
}

func dealerRouter(r *run) {
	router, dealer := open(r, pattern.NewRouter, socket.Config{Handover: true}), open(r, pattern.NewDealer, socket.Config{Identity: "d"})
	r.link(router, dealer)
	// An echo may return on a later connection than its request took, so echoes have no order.
	r.transfer(dealer, r.ledger(false), dealer)
	requests := r.ledger(true)
	var m socket.Msg
	r.loop(func(uint64) error {
		if err := router.RecvInto(r.ctx, &m); err != nil {
			return err
		}
		requests.record(m.Peer, m.Frames[1:])
		return router.Send(r.ctx, m.Frames...)
	}, socket.ErrUnknownPeer)
}

func requestServe(r *run) {
	req, served, answered := open(r, pattern.NewReq, defaults), r.ledger(false), r.ledger(false)
	for range 2 {
		rep := open(r, pattern.NewRep, defaults)
		r.link(rep, req)
		r.loop(func(uint64) error {
			return rep.Serve(r.ctx, func(_ context.Context, m socket.Msg) ([][]byte, error) {
				served.record(m.Peer, m.Frames)
				return m.Frames, nil
			})
		})
	}
	var last atomic.Uint64
	for range 8 {
		r.loop(func(uint64) error {
			n := last.Add(1)
			reply, err := req.Request(r.ctx, message(n)...)
			if err == nil {
				assert.Equal(r.t, n, answered.record(reply.Peer, reply.Frames))
			}
			return err
		}, socket.ErrPeerLost)
	}
}

func lockStep(r *run) {
	req, rep := open(r, pattern.NewReq, defaults), open(r, pattern.NewRep, defaults)
	r.link(rep, req)
	served, answered := r.ledger(true), r.ledger(true)
	var request, reply socket.Msg
	r.loop(func(uint64) error {
		if err := rep.RecvInto(r.ctx, &request); err != nil {
			return err
		}
		served.record(request.Peer, request.Frames)
		return rep.Send(r.ctx, request.Frames...)
	})
	r.loop(func(n uint64) error {
		if err := req.Send(r.ctx, message(n)...); err != nil {
			return err
		}
		if n%100 == 0 {
			return nil // abandoned
		}
		err := req.RecvInto(r.ctx, &reply)
		if err == nil {
			assert.Equal(r.t, n, answered.record(reply.Peer, reply.Frames))
		}
		return err
	}, socket.ErrPeerLost)
}
