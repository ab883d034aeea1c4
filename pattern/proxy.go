package pattern

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/skeinmq/skein/socket"
)

// Proxy passes messages between two sockets, in each direction that their types allow, until
// ctx ends or a socket closes. The usual pairs are [Router] and [Dealer], [XSub] and [XPub],
// and [Pull] and [Push]. If capture is not nil, it is sent a copy of every message first.
//
// Proxy drops a message for a Router's peer that has left, or whose send queue is full, so
// that one client cannot stop the rest. Every message that Proxy cannot pass on is counted in
// the Stats of the socket that was to send it.
func Proxy(ctx context.Context, front, back, capture Socket) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var relays []relay
	for _, ends := range [][2]Socket{{front, back}, {back, front}} {
		from, receives := ends[0].(source)
		to, sends := ends[1].(sink)
		if receives && sends {
			relays = append(relays, relay{from, []sink{to}})
		}
	}
	if len(relays) == 0 || lockStep(front) || lockStep(back) {
		return fmt.Errorf("proxy: messages cannot flow between %T and %T: use Router and Dealer, XSub and XPub, or Pull and Push", front, back)
	}
	tap, sends := capture.(sink)
	if capture != nil && (!sends || lockStep(capture)) {
		return fmt.Errorf("proxy: a %T cannot take the capture: use a Pub, Push, Dealer or Pair", capture)
	}

	var running sync.WaitGroup
	for _, r := range relays {
		if capture != nil {
			r.to = []sink{tap, r.to[0]}
		}
		running.Go(func() { stop(r.run(ctx)) })
	}
	running.Wait()
	return context.Cause(ctx)
}

type source interface {
	RecvInto(context.Context, *socket.Msg) error
}

type sink interface {
	Socket
	Send(context.Context, ...[]byte) error
}

func lockStep(s Socket) bool {
	switch s.(type) {
	case *Req, *Rep:
		return true
	}
	return false
}

// A relay is one direction of a proxy.
type relay struct {
	from source
	to   []sink
}

func (r relay) run(ctx context.Context) error {
	var m socket.Msg
	for {
		err := r.from.RecvInto(ctx, &m)
		if err != nil {
			return err
		}
		for _, to := range r.to {
			err = errors.Join(err, forward(ctx, to, m.Frames))
		}
		if err != nil {
			return err
		}
	}
}

// forward sends frames or counts them as dropped. It returns an error only if
// the proxy must end.
func forward(ctx context.Context, to sink, frames [][]byte) error {
	var err error
	if router, ok := to.(*Router); !ok {
		err = to.Send(ctx, frames...)
	} else if len(frames) < 2 {
		err = socket.ErrUnknownPeer
	} else {
		err = router.TrySend(frames...)
	}
	switch {
	case err == nil:
	case errors.Is(err, socket.ErrWouldBlock):
		to.core().CountDropped(socket.Drops{Full: 1})
	case errors.Is(err, socket.ErrUnknownPeer):
		to.core().CountDropped(socket.Drops{NoPeer: 1})
	case errors.Is(err, socket.ErrLimit):
		to.core().CountDropped(socket.Drops{OverLimit: 1})
	default:
		to.core().CountDropped(socket.Drops{Closed: 1})
		return err
	}
	return nil
}
