package driver

import (
	"context"
	"slices"
	"strings"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// Requesters is the role whose goroutines share one REQ socket. Only Skein's REQ
// can have more than one request in flight.
const Requesters = "requesters"

var skeinRoles = map[string]role{
	"pull": skeinPull, "push": skeinPush, "inproc": skeinInproc,
	"rep": skeinRep, "req": skeinReq, Requesters: skeinRequesters,
	"router": skeinRouter, "dealer": skeinDealer,
	"fanout": skeinFanout, "subs": skeinSubs,
	"sink": skeinSink, "paced": skeinPaced,
	Service: skeinService, Callers: skeinCallers, Lister: skeinLister,
	Object: skeinObject,
}

// skeinConfig is the default Config, with CURVE if the task asks for it.
func skeinConfig(t Task) (socket.Config, error) {
	if !t.Curve {
		return socket.Config{}, nil
	}
	server, err := security.ParseSecretKey(strings.Repeat("S", 40)) // a test key
	if t.Role == t.Server {
		return socket.Config{Security: security.CurveServer{Secret: server}, Authorize: security.AllowAnyKey()}, err
	}
	return socket.Config{Security: security.CurveClient{Server: server.Public(), Secret: security.GenerateKey()}}, err
}

func skeinBind(t Task, bind func(string) (string, error)) error {
	endpoint, err := bind(t.Endpoint)
	if err == nil {
		announce(endpoint)
	}
	return err
}

func skeinPull(ctx context.Context, t Task) error {
	cfg, err := skeinConfig(t)
	if err != nil {
		return err
	}
	pull := pattern.NewPull(cfg)
	if err := skeinBind(t, pull.Bind); err != nil {
		return err
	}
	if t.Envelope {
		return timeStreams(t.Peers*t.Count, skeinGetEnvelopes(ctx, t, pull))
	}
	return timeStreams(t.Peers*t.Count, skeinGetFrames(ctx, t, pull))
}

func skeinConnectPush(ctx context.Context, t Task) (*pattern.Push, error) {
	cfg, err := skeinConfig(t)
	if err != nil {
		return nil, err
	}
	push := pattern.NewPush(cfg)
	if err := push.Connect(t.Endpoint); err != nil {
		return nil, err
	}
	return push, push.WaitPeers(ctx, 1)
}

func skeinPush(ctx context.Context, t Task) error {
	var puts []flow
	for len(puts) < t.Peers {
		push, err := skeinConnectPush(ctx, t)
		if err != nil {
			return err
		}
		puts = append(puts, skeinPut(ctx, t, push))
		if t.Shared {
			puts = slices.Repeat(puts, t.Peers)
		}
	}
	return sendAll(t.Count, puts)
}

func skeinInproc(ctx context.Context, t Task) error {
	return together(2, func(i int) error { return []role{skeinPull, skeinPush}[i](ctx, t) })
}

func skeinRep(ctx context.Context, t Task) error {
	rep := pattern.NewRep(socket.Config{})
	if err := skeinBind(t, rep.Bind); err != nil {
		return err
	}
	return rep.Serve(ctx, func(_ context.Context, m socket.Msg) ([][]byte, error) { return m.Frames, nil })
}

func skeinReq(ctx context.Context, t Task) error {
	req, payload := pattern.NewReq(socket.Config{}), t.payload()
	if err := req.Connect(t.Endpoint); err != nil {
		return err
	}
	return timeTrips(t.Count, func() error {
		m, err := req.Request(ctx, payload)
		if err != nil {
			return err
		}
		return t.check(m.Frames)
	})
}

func skeinRequesters(ctx context.Context, t Task) error {
	req, payload := pattern.NewReq(socket.Config{}), t.payload()
	if err := req.Connect(t.Endpoint); err != nil {
		return err
	}
	return timeCallers(t, func(_, _ int) error {
		m, err := req.Request(ctx, payload)
		if err != nil {
			return err
		}
		return t.check(m.Frames)
	})
}

func skeinRouter(ctx context.Context, t Task) error {
	router := pattern.NewRouter(socket.Config{})
	if err := skeinBind(t, router.Bind); err != nil {
		return err
	}
	var m socket.Msg
	for {
		if err := router.RecvInto(ctx, &m); err != nil {
			return err
		}
		if err := router.Send(ctx, m.Frames...); err != nil {
			return err
		}
	}
}

func skeinDealer(ctx context.Context, t Task) error {
	dealer, payload := pattern.NewDealer(socket.Config{}), t.payload()
	if err := dealer.Connect(t.Endpoint); err != nil {
		return err
	}
	put := func(n int) error {
		for range n {
			if err := dealer.Send(ctx, payload); err != nil {
				return err
			}
		}
		return nil
	}
	var m socket.Msg
	return timeWindow(t.Count, 1, put, func(n int) error {
		for range n {
			if err := dealer.RecvInto(ctx, &m); err != nil {
				return err
			}
			if err := t.check(m.Frames); err != nil {
				return err
			}
		}
		return nil
	})
}

// skeinFanout uses an XPUB to count its subscribers, as the C driver does.
func skeinFanout(ctx context.Context, t Task) error {
	pub := pattern.NewXPub(socket.Config{Overflow: socket.Wait, Report: socket.ReportAll})
	if err := skeinBind(t, pub.Bind); err != nil {
		return err
	}
	for range t.Peers {
		if _, err := pub.Recv(ctx); err != nil {
			return err
		}
	}
	payload := t.payload()
	for range t.Count {
		if err := pub.Send(ctx, payload); err != nil {
			return err
		}
	}
	return nil
}

func skeinSubs(ctx context.Context, t Task) error {
	gets := make([]flow, t.Peers)
	for i := range gets {
		sub := pattern.NewSub(socket.Config{})
		if err := sub.Subscribe(""); err != nil {
			return err
		}
		if err := sub.Connect(t.Endpoint); err != nil {
			return err
		}
		gets[i] = func(n int) error {
			var m socket.Msg
			for range n {
				if err := sub.RecvInto(ctx, &m); err != nil {
					return err
				}
				if err := t.check(m.Frames); err != nil {
					return err
				}
			}
			return nil
		}
	}
	return timeStreams(t.Count, gets...)
}

func skeinSink(ctx context.Context, t Task) error {
	pull := pattern.NewPull(socket.Config{})
	if err := skeinBind(t, pull.Bind); err != nil {
		return err
	}
	var m socket.Msg
	return timeArrivals(t, func() ([][]byte, error) {
		err := pull.RecvInto(ctx, &m)
		return m.Frames, err
	})
}

func skeinPaced(ctx context.Context, t Task) error {
	push, err := skeinConnectPush(ctx, t)
	if err != nil {
		return err
	}
	return pace(t, func(payload []byte) error { return push.Send(ctx, payload) })
}
