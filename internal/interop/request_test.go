package interop

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// startRequest calls Request in the background, and returns a way to wait for the reply.
func (p *skeinPeer) startRequest(frames [][]byte) func() [][]byte {
	var (
		wg    sync.WaitGroup
		reply socket.Msg
		err   error
	)
	wg.Go(func() { reply, err = p.s.(*pattern.Req).Request(p.ctx, frames...) })
	return func() [][]byte {
		wg.Wait()
		require.NoError(p.t, err)
		return reply.Frames
	}
}

func (p *skeinPeer) serve(handler func(context.Context, socket.Msg) ([][]byte, error)) {
	var wg sync.WaitGroup
	wg.Go(func() { p.t.Log("Serve:", p.s.(*pattern.Rep).Serve(p.ctx, handler)) })
	p.t.Cleanup(wg.Wait)
}

// splitRouted checks that m is [identity, 4-byte id, "", body...], and splits it.
func splitRouted(t *testing.T, m [][]byte) (envelope, body [][]byte) {
	require.Greater(t, len(m), 3)
	require.Len(t, m[1], 4)
	requireFrames(t, [][]byte{[]byte(skeinID), m[1], nil}, m[:3])
	return m[:3], m[3:]
}

func TestRequestIsAnsweredByRepAndRouter(t *testing.T) {
	eachLink(t, []pairing{{"REQ", "REP"}, {"REQ", "ROUTER"}}, func(t *testing.T, p pairing, l link) {
		for i, request := range l.script.there {
			wait := l.skein.startRequest(request)
			var envelope [][]byte
			body := l.other.recv()
			if p.other == "ROUTER" {
				envelope, body = splitRouted(t, body)
			}
			echoed, delivered := l.lib.misread(p.other, request)
			requireFrames(t, delivered, body)
			l.other.send(slices.Concat(envelope, l.script.back[i])...)
			requireFrames(t, slices.Concat(echoed, l.script.back[i]), wait())
		}
	})
}

func TestConcurrentRequestsEachGetTheirOwnReply(t *testing.T) {
	eachLink(t, []pairing{{"REQ", "REP"}, {"REQ", "ROUTER"}}, func(t *testing.T, p pairing, l link) {
		waits := make([]func() [][]byte, 32)
		for i := range waits {
			waits[i] = l.skein.startRequest(text(strconv.Itoa(i)))
		}
		var held [][][]byte // a ROUTER answers in reverse order
		for range waits {
			reply := append(l.other.recv(), []byte("done"))
			if p.other == "ROUTER" {
				held = append(held, reply)
			} else {
				l.other.send(reply...)
			}
		}
		for _, reply := range slices.Backward(held) {
			l.other.send(reply...)
		}
		for i, wait := range waits {
			requireFrames(t, text(strconv.Itoa(i), "done"), wait())
		}
	})
}

func echoAndSign(_ context.Context, request socket.Msg) ([][]byte, error) {
	return slices.Concat(request.Frames, text("served")), nil
}

func requireServed(t *testing.T, s script, req peer) {
	for _, request := range s.there {
		req.send(request...)
		requireFrames(t, slices.Concat(request, text("served")), req.recv())
	}
}

func TestServeAnswersReq(t *testing.T) {
	eachLink(t, []pairing{{"REP", "REQ"}}, func(t *testing.T, _ pairing, l link) {
		l.skein.serve(echoAndSign)
		requireServed(t, l.script, l.other)
	})
}

func TestServeAnswersLibzmqsCorrelatingReq(t *testing.T) {
	rep, req := openSkein(t, "REP", socket.Config{}), startLibzmqProcess(t).open(t, "REQ")
	req.set("REQ_CORRELATE", 1)
	req.set("REQ_RELAXED", 1)
	req.connect(rep.bind(anyTCP))

	// The abandoned request is answered only once its successor has arrived,
	// so the REQ has to tell the two replies apart by their ids.
	superseded, late := make(chan struct{}), make(chan struct{})
	await := func(ctx context.Context, event chan struct{}) {
		select {
		case <-event:
		case <-ctx.Done():
		}
	}
	rep.serve(func(ctx context.Context, request socket.Msg) ([][]byte, error) {
		switch string(request.Frames[0]) {
		case "abandoned":
			await(ctx, superseded)
			close(late)
		case "successor":
			close(superseded)
			await(ctx, late)
		}
		return echoAndSign(ctx, request)
	})
	req.send(text("abandoned")...)
	req.send(text("successor")...)
	requireFrames(t, text("successor", "served"), req.recv())
	requireServed(t, shortScript, req)
}

func TestLibzmqsRepAnswersACrowdOfCallers(t *testing.T) {
	// Libzmq's REP drops a reply when 1,000 others wait to be written, as large replies would.
	const server = `
import zmq
s = zmq.Context().socket(zmq.REP)
s.bind("tcp://127.0.0.1:*")
print(s.last_endpoint.decode(), flush=True)
reply = zmq.Frame(bytes(100_000))
while s.recv() != b"stop":
    s.send(reply, copy=False)
s.send(b"")
`
	endpoint, err := startProcess(t, testenv.Python(t, "zmq"), "-c", server).answers.ReadString('\n')
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	req := pattern.NewReq(socket.Config{})
	defer req.Close()
	require.NoError(t, req.Connect(strings.TrimSpace(endpoint)))
	var callers errgroup.Group
	for range 5000 {
		callers.Go(func() error {
			_, err := req.Request(ctx, []byte("q"))
			return err
		})
	}
	assert.NoError(t, callers.Wait())
	_, err = req.Request(t.Context(), []byte("stop"))
	require.NoError(t, err)
}
