package driver

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/skeinmq/skein/bench/internal/workload"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// Server runs the binding side of the rows that clients ask for. It runs one
// at a time: two would spoil each other's figures, and one bounds its memory.
type Server struct {
	control      *pattern.Rep
	addr         string
	dataEndpoint string
	log          *slog.Logger
	patterns     map[string]sides
	silenceLimit time.Duration

	mu   sync.Mutex
	row  *row // the latest, which may have ended
	rows sync.WaitGroup
}

// row is the server's side of one workload.
type row struct {
	name   string
	end    context.CancelFunc
	lease  *time.Timer   // ends the row if its client goes away
	failed chan struct{} // closed once err is set
	closed chan struct{} // closed once the socket is
	err    error
}

// Listen binds the control socket. Over TCP each row binds dataPort on the
// same interface, or a free port if that is zero. The caller must call Serve.
func Listen(endpoint string, dataPort uint16, log *slog.Logger) (*Server, error) {
	s := &Server{control: pattern.NewRep(controlConfig), log: log, patterns: patterns, silenceLimit: defaultSilenceLimit}
	var err error
	if s.addr, err = s.control.Bind(endpoint); err == nil {
		s.dataEndpoint, err = dataEndpoint(s.addr, dataPort)
	}
	if err != nil {
		s.control.Close()
		return nil, err
	}
	return s, nil
}

func dataEndpoint(control string, dataPort uint16) (string, error) {
	port := strconv.Itoa(int(dataPort))
	switch transport := Transport(control); {
	case transport != workload.TCP && dataPort != 0:
		return "", fmt.Errorf("a data port needs a tcp endpoint, not %s", transport)
	case transport != workload.TCP:
		return transport + "://*", nil
	case dataPort == 0:
		return withPort(control, "*"), nil
	case port == portOf(control):
		return "", fmt.Errorf("the data port %s is also the endpoint's port: choose another", port)
	}
	return withPort(control, port), nil
}

// Addr returns the address that clients connect to.
func (s *Server) Addr() string { return s.addr }

// Serve answers clients until ctx ends, and then closes every socket.
func (s *Server) Serve(ctx context.Context) error {
	defer s.rows.Wait()
	defer s.control.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	// A row outlives the request that opens it, so it takes this context.
	return s.control.Serve(ctx, func(_ context.Context, msg socket.Msg) ([][]byte, error) {
		rep, err := s.answer(ctx, msg.Frames)
		if err != nil {
			rep.Error = err.Error()
		}
		frame, err := json.Marshal(rep)
		return [][]byte{frame}, err
	})
}

func (s *Server) answer(ctx context.Context, frames [][]byte) (reply, error) {
	var req request
	if len(frames) != 1 || json.Unmarshal(frames[0], &req) != nil {
		return reply{}, errors.New("this socket takes only the requests of skein bench --connect")
	}
	if req.Version != version {
		return reply{}, fmt.Errorf("benchmark protocol %d, where the client has %d: run the same version on both hosts",
			version, req.Version)
	}
	if req.Op == opOpen {
		return s.open(ctx, req.Workload)
	}

	s.mu.Lock()
	r := s.row
	s.mu.Unlock()
	switch {
	case r == nil || r.name != req.Row:
		return reply{}, errors.New("no such row: the server restarted, or gave up on the client")
	case req.Op == opWatch:
		r.lease.Reset(s.silenceLimit)
		return reply{}, r.watch(s.silenceLimit / 10)
	case req.Op == opClose:
		r.end()
		<-r.closed
		return reply{}, nil
	}
	return reply{}, fmt.Errorf("unknown operation %q", req.Op)
}

func (s *Server) open(ctx context.Context, w workload.Workload) (reply, error) {
	if err := w.Validate(); err != nil {
		return reply{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.row != nil {
		select {
		case <-s.row.closed:
		default:
			return reply{}, errors.New("busy with another client: try again when it has finished")
		}
	}
	sock, work := s.patterns[w.Pattern].server(w)
	addr, err := sock.Bind(s.dataEndpoint)
	if err != nil {
		sock.Close()
		return reply{}, err
	}
	s.log.Info("running", "row", w.String())

	// The deadline holds even against a client that keeps its lease. Its
	// margin lets a slow network empty the queues.
	ctx, end := context.WithTimeout(ctx, w.Duration+6*s.silenceLimit)
	r := &row{
		name: rand.Text(), end: end, lease: time.AfterFunc(s.silenceLimit, end),
		failed: make(chan struct{}), closed: make(chan struct{}),
	}
	s.row = r
	s.rows.Go(func() {
		defer close(r.closed)
		defer sock.Close()
		defer r.lease.Stop()
		if err := work(ctx); err != nil && ctx.Err() == nil {
			r.err = err
			close(r.failed)
		}
		// The socket stays open: it may have messages still to write, and a
		// client should hear of a failure by its cause, not by a disconnect.
		<-ctx.Done()
	})
	return reply{Row: r.name, Addr: addr}, nil
}

func (r *row) watch(period time.Duration) error {
	select {
	case <-r.failed:
		return r.err
	case <-r.closed:
		return errors.New("the row was ended: the server is stopping, or the row outran its time")
	case <-time.After(period):
		return nil
	}
}
