package driver

import (
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/go-zeromq/zmq4"
)

var goZMQRoles = map[string]role{
	"pull": goZMQPull, "push": goZMQPush, "inproc": goZMQInproc,
	"rep":    func(ctx context.Context, t Task) error { return goZMQEcho(t, zmq4.NewRep(ctx)) },
	"router": func(ctx context.Context, t Task) error { return goZMQEcho(t, zmq4.NewRouter(ctx)) },
	"req":    goZMQReq, "dealer": goZMQDealer,
	"fanout": goZMQFanout, "subs": goZMQSubs,
	"sink": goZMQSink, "paced": goZMQPaced,
}

func goZMQBind(t Task, s zmq4.Socket) error {
	if err := s.Listen(t.Endpoint); err != nil {
		return err
	}
	announce("tcp://" + s.Addr().String())
	return nil
}

func goZMQPut(t Task, s zmq4.Socket) flow {
	m := zmq4.NewMsg(t.payload())
	return func(n int) error {
		for range n {
			if err := s.Send(m); err != nil {
				return err
			}
		}
		return nil
	}
}

func goZMQGet(t Task, s zmq4.Socket) flow {
	return func(n int) error {
		for range n {
			m, err := s.Recv()
			if err != nil {
				return err
			}
			if err := t.check(m.Frames); err != nil {
				return err
			}
		}
		return nil
	}
}

func goZMQPull(ctx context.Context, t Task) error {
	pull := zmq4.NewPull(ctx)
	if err := goZMQBind(t, pull); err != nil {
		return err
	}
	return timeStreams(t.Peers*t.Count, goZMQGet(t, pull))
}

func goZMQPush(ctx context.Context, t Task) error {
	var puts []flow
	for len(puts) < t.Peers {
		push := zmq4.NewPush(ctx)
		if err := push.Dial(t.Endpoint); err != nil {
			return err
		}
		puts = append(puts, goZMQPut(t, push))
		if t.Shared {
			puts = slices.Repeat(puts, t.Peers)
		}
	}
	return sendAll(t.Count, puts)
}

func goZMQInproc(ctx context.Context, t Task) error {
	pull := zmq4.NewPull(ctx)
	if err := pull.Listen(t.Endpoint); err != nil {
		return err
	}
	return together(2, func(i int) error {
		if i == 0 {
			return goZMQPush(ctx, t)
		}
		return timeStreams(t.Count, goZMQGet(t, pull))
	})
}

func goZMQEcho(t Task, s zmq4.Socket) error {
	if err := goZMQBind(t, s); err != nil {
		return err
	}
	for {
		m, err := s.Recv()
		if err != nil {
			return err
		}
		if err := s.Send(m); err != nil {
			return err
		}
	}
}

func goZMQReq(ctx context.Context, t Task) error {
	req := zmq4.NewReq(ctx)
	if err := req.Dial(t.Endpoint); err != nil {
		return err
	}
	put, get := goZMQPut(t, req), goZMQGet(t, req)
	return timeTrips(t.Count, func() error {
		if err := put(1); err != nil {
			return err
		}
		return get(1)
	})
}

func goZMQDealer(ctx context.Context, t Task) error {
	dealer := zmq4.NewDealer(ctx)
	if err := dealer.Dial(t.Endpoint); err != nil {
		return err
	}
	return timeWindow(t.Count, 1, goZMQPut(t, dealer), goZMQGet(t, dealer))
}

// goZMQFanout loses nothing, because this PUB's queue has no bound. It cannot
// count subscribers, so it counts topics: the empty one, and one for each.
func goZMQFanout(ctx context.Context, t Task) error {
	pub := zmq4.NewPub(ctx)
	if err := goZMQBind(t, pub); err != nil {
		return err
	}
	for len(pub.(zmq4.Topics).Topics()) <= t.Peers {
		time.Sleep(time.Millisecond)
	}
	return goZMQPut(t, pub)(t.Count)
}

func goZMQSubs(ctx context.Context, t Task) error {
	gets := make([]flow, t.Peers)
	for i := range gets {
		sub := zmq4.NewSub(ctx)
		if err := sub.Dial(t.Endpoint); err != nil {
			return err
		}
		for _, topic := range []string{"", strconv.Itoa(i)} {
			if err := sub.SetOption(zmq4.OptionSubscribe, topic); err != nil {
				return err
			}
		}
		gets[i] = goZMQGet(t, sub)
	}
	return timeStreams(t.Count, gets...)
}

func goZMQSink(ctx context.Context, t Task) error {
	pull := zmq4.NewPull(ctx)
	if err := goZMQBind(t, pull); err != nil {
		return err
	}
	return timeArrivals(t, func() ([][]byte, error) {
		m, err := pull.Recv()
		return m.Frames, err
	})
}

func goZMQPaced(ctx context.Context, t Task) error {
	push := zmq4.NewPush(ctx)
	if err := push.Dial(t.Endpoint); err != nil {
		return err
	}
	return pace(t, func(payload []byte) error { return push.Send(zmq4.NewMsg(payload)) })
}
