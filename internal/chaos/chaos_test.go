package chaos

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

var (
	faults = flag.Int("faults", testenv.Rounds(100, 400), "the least number of faults, shared among the patterns and carriers")
	seed   = flag.Uint64("seed", 1, "seed of the faults and the messages")
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestGuaranteesHoldThroughCutsStallsAndFragments(t *testing.T) {
	scenarios := map[string]func(*run){
		"push to one": pushToOne, "push to many": pushToMany, "pub-sub": pubSub, "xpub-xsub": xpubXSub,
		"pair": pair, "dealer-router": dealerRouter, "request-serve": requestServe, "lock-step": lockStep,
		"many to one": manyToOne,
	}
	// Half of the faults go to plain TCP, which has the engine's fast paths.
	shares := map[string]int{"tcp": 3, "curve": 1, "tls": 1, "ws": 1}
	parts := 6 * len(scenarios)
	part := (*faults + parts - 1) / parts
	certificate := testenv.NewCertificate(t).TLS
	var injected int64
	var checked uint64
	for carrier, share := range shares {
		for name, scenario := range scenarios {
			t.Run(carrier+"/"+name, func(t *testing.T) {
				r := &run{injector: newInjector(t, share*part), carrier: carrier, certificate: certificate}
				r.ctx, r.stop = context.WithCancel(t.Context())
				scenario(r)
				checked += r.finish()
				injected += r.cuts.Load() + r.stalls.Load() + r.fragments.Load()
			})
		}
	}
	t.Logf("in all, %d faults; %d messages checked", injected, checked)
}

// A run is one scenario's sockets and the goroutines that use them.
type run struct {
	*injector
	carrier     string // a scheme, or curve for CURVE over tcp
	certificate *tls.Config

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	sockets []pattern.Socket
	ledgers []*ledger
	checks  []func() // run after every socket has closed
}

var serverKey = security.GenerateKey()

// open makes a socket. Under CURVE a run's first socket is the server of the rest.
func open[S pattern.Socket](r *run, constructor func(socket.Config) S, cfg socket.Config) S {
	cfg.QueueMessages, cfg.RedialMin, cfg.RedialMax = 200, time.Millisecond, 5*time.Millisecond
	switch {
	case r.carrier == "tls":
		cfg.TLS = r.certificate
	case r.carrier == "curve" && len(r.sockets) == 0:
		cfg.Security, cfg.Authorize = security.CurveServer{Secret: serverKey}, security.AllowAnyKey()
	case r.carrier == "curve":
		cfg.Security = security.CurveClient{Server: serverKey.Public(), Secret: security.GenerateKey()}
	}
	s := constructor(cfg)
	r.sockets = append(r.sockets, s)
	return s
}

func (r *run) link(server pattern.Socket, clients ...pattern.Socket) {
	scheme := r.carrier
	if scheme == "curve" {
		scheme = "tcp"
	}
	addr, err := server.Bind(scheme + "://127.0.0.1:*")
	require.NoError(r.t, err)
	for _, c := range clients {
		require.NoError(r.t, c.Connect(r.proxy(addr)))
	}
}

func (r *run) ledger(ordered bool) *ledger {
	r.ledgers = append(r.ledgers, newLedger(r.t, ordered))
	return r.ledgers[len(r.ledgers)-1]
}

// loop calls step with 1, 2, 3… until the run ends. Until then, step may
// return only the errors in allowed.
func (r *run) loop(step func(n uint64) error, allowed ...error) {
	r.workers.Go(func() {
		for n := uint64(1); ; n++ {
			err := step(n)
			if r.ctx.Err() != nil {
				return
			}
			if err != nil && !slices.ContainsFunc(allowed, func(ok error) bool { return errors.Is(err, ok) }) {
				r.t.Errorf("unexpected error: %v", err)
				return
			}
		}
	})
}

type sender interface {
	pattern.Socket
	Send(context.Context, ...[]byte) error
}

type receiver interface {
	pattern.Socket
	RecvInto(context.Context, *socket.Msg) error
}

// transfer sends to the receivers, which share the messages. When the run ends, it
// checks the sender's counters against what the application saw.
func (r *run) transfer(from sender, l *ledger, to ...receiver) {
	var sent uint64
	r.loop(func(n uint64) error {
		err := from.Send(r.ctx, message(n)...)
		if err == nil {
			sent++
		}
		return err
	})
	for _, s := range to {
		r.receive(s, l)
	}
	r.checks = append(r.checks, func() {
		out := from.Stats().Out
		assert.Equal(r.t, sent, out.Accepted)
		assert.LessOrEqual(r.t, l.count(), out.Delivered)
		assert.Zero(r.t, out.Dropped.Disconnected, "unwritten messages are rerouted")
	})
}

func (r *run) receive(s receiver, l *ledger) {
	var m socket.Msg
	var received uint64
	r.loop(func(uint64) error {
		err := s.RecvInto(r.ctx, &m)
		if err == nil {
			received++
			l.record(m.Peer, m.Frames)
		}
		return err
	})
	r.checks = append(r.checks, func() { assert.Equal(r.t, received, s.Stats().In.Delivered) })
}

// finish watches the counters until the last fault has been made and traffic has recovered.
// It returns how many messages were checked.
func (r *run) finish() (delivered uint64) {
	stuck := time.After(10 * time.Minute)
	until := func(what string, done func() bool) {
		for !done() && !r.t.Failed() {
			r.checkCounters()
			select {
			case <-time.After(time.Millisecond):
			case <-stuck:
				r.t.Errorf("stuck before %s", what)
			}
		}
	}
	until("the last fault", func() bool { return r.left.Load() < 0 })
	for _, l := range r.ledgers {
		goal := l.count() + 500
		until("recovery", func() bool { return l.count() >= goal })
		delivered += l.count()
	}

	r.stop()
	r.workers.Wait()
	for _, s := range r.sockets {
		require.NoError(r.t, s.Close())
	}
	r.checkCounters()
	for _, check := range r.checks {
		check()
	}
	r.t.Logf("%d cuts, %d stalls, %d fragmentations; %d messages checked", r.cuts.Load(), r.stalls.Load(), r.fragments.Load(), delivered)
	return delivered
}

func (r *run) checkCounters() {
	for _, s := range r.sockets {
		stats := s.Stats()
		flows := []socket.Flow{stats.Out, stats.In}
		for _, p := range stats.Peers {
			flows = append(flows, p.Out, p.In)
		}
		for _, f := range flows {
			assert.Equal(r.t, f.Accepted, f.Delivered+f.Queued+f.Dropped.Total(), "%T: %+v", s, f)
		}
	}
}
