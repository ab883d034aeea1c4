package pattern_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/testenv"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

type envelopeSender interface {
	SendMessage(context.Context, *codec.Message) error
}

type envelopeReceiver interface {
	RecvMessage(context.Context) (*codec.Message, error)
	RecvMessageInto(context.Context, *codec.Message) error
}

func price() *codec.Message {
	m := codec.Text("1.08")
	m.Destination = "topic:prices.eu"
	m.SetProperty("region", codec.StringValue("eu"))
	return m
}

// passEnvelope receives with RecvMessage in one subtest, and with RecvMessageInto in another.
func passEnvelope(t *testing.T, from envelopeSender, to envelopeReceiver) {
	t.Helper()
	assert.ErrorIs(t, from.SendMessage(patient(t), nil), codec.ErrInvalid)
	require.NoError(t, from.SendMessage(patient(t), price()))
	var err error
	got := new(codec.Message)
	if strings.HasSuffix(t.Name(), "/into") {
		got.ID = "the last message's"
		assert.Error(t, to.RecvMessageInto(patient(t), nil), "and it takes no message")
		err = to.RecvMessageInto(patient(t), got)
	} else {
		got, err = to.RecvMessage(patient(t))
	}
	require.NoError(t, err)
	assert.Equal(t, price(), got)
}

func TestEverySocketTypeCarriesAnEnvelopeInOneCall(t *testing.T) {
	t.Run("new", carryEnvelopes)
	t.Run("into", carryEnvelopes)
}

func carryEnvelopes(t *testing.T) {
	ctx := patient(t)
	push, pull := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, defaults)
	link(t, anyInproc, push, pull)
	passEnvelope(t, push, pull)

	a, b := open(t, pattern.NewPair, defaults), open(t, pattern.NewPair, defaults)
	link(t, anyInproc, a, b)
	passEnvelope(t, a, b)

	pub, sub := open(t, pattern.NewPub, defaults), subscribed(t, defaults, "prices.")
	link(t, anyInproc, pub, sub)
	require.NoError(t, pub.WaitSubscriber(ctx, "prices.eu"))
	passEnvelope(t, pub, sub)

	xpub, xsub := open(t, pattern.NewXPub, defaults), open(t, pattern.NewXSub, defaults)
	link(t, anyInproc, xpub, xsub)
	require.NoError(t, xsub.Subscribe("prices."))
	expect(t, xpub, "\x01prices.")
	passEnvelope(t, xpub, xsub)
	passEnvelope(t, xsub, xpub)

	req, rep := open(t, pattern.NewReq, defaults), open(t, pattern.NewRep, defaults)
	link(t, anyInproc, req, rep)
	passEnvelope(t, req, rep)
	passEnvelope(t, rep, req)

	router, dealer, asker := open(t, pattern.NewRouter, defaults), open(t, pattern.NewDealer, defaults), open(t, pattern.NewReq, defaults)
	link(t, anyInproc, router, dealer, asker)
	spawn(t, func() {
		for range 2 {
			m, route, err := router.RecvMessage(ctx)
			assert.NoError(t, errors.Join(err, router.SendMessage(ctx, m, route...)))
		}
	})
	passEnvelope(t, dealer, dealer)
	passEnvelope(t, asker, asker)
}

func TestAMessageThatIsNoEnvelopeComesBackInTheError(t *testing.T) {
	push, pull := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, defaults)
	link(t, anyInproc, push, pull)
	valid, err := codec.Marshal(price())
	require.NoError(t, err)
	for _, parts := range [][]string{{"\xdd\xff\xff\xff\xff"}, {"extra", string(valid)}} {
		send(t, push, parts...)
		_, err := pull.RecvMessage(patient(t))
		passEnvelope(t, push, pull)

		var bad *pattern.EnvelopeError
		require.ErrorAs(t, err, &bad)
		assert.Equal(t, parts, texts(bad.Msg))
	}
}

func TestARouteStaysValidWhateverItsSize(t *testing.T) {
	router, dealer := open(t, pattern.NewRouter, defaults), open(t, pattern.NewDealer, socket.Config{Identity: "ann"})
	link(t, anyInproc, router, dealer)
	envelope, err := codec.Marshal(price())
	require.NoError(t, err)
	var got, want [][][]byte
	for _, hops := range [][]string{{}, {""}, {"a", "b", "c", "d", "e"}, {strings.Repeat("x", 3000)}, {strings.Repeat("y", 5<<20)}, {"z"}} {
		send(t, dealer, append(hops, string(envelope))...)
		var m codec.Message
		route, err := router.RecvMessageInto(patient(t), &m)
		require.NoError(t, err)
		assert.Equal(t, price(), &m)
		got, want = append(got, route), append(want, frames(append([]string{"ann"}, hops...)...))
	}
	assert.Equal(t, want, got)
}

func TestAnEnvelopeOverTheLimitIsRefused(t *testing.T) {
	push, pull := open(t, pattern.NewPush, socket.Config{MaxMessageSize: 100}), open(t, pattern.NewPull, defaults)
	link(t, anyInproc, push, pull)
	passEnvelope(t, push, pull)
	assert.ErrorIs(t, push.SendMessage(patient(t), codec.Bytes(make([]byte, 100))), socket.ErrLimit)
}

func TestAHandlerThatRunsOutOfTimeIsATimeoutForTheCaller(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
		link(t, anyInproc, rep, req)
		serve(t, rep, pattern.Handle(func(ctx context.Context, _ int) (int, error) {
			<-ctx.Done()
			return 0, ctx.Err()
		}))
		for range 50 {
			_, err := pattern.Call[int](within(t, time.Second), req, 0)
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
	})
}

type sum struct{ A, B int }

func TestCallCarriesStructsErrorsAndTheDeadline(t *testing.T) {
	testenv.Bubble(t, func(t *testing.T) {
		rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, socket.Config{Identity: "ann"})
		link(t, anyInproc, rep, req)
		serve(t, rep, pattern.Handle(func(ctx context.Context, in sum) (int, error) {
			deadline, _ := ctx.Deadline()
			assert.Equal(t, 3*time.Second, time.Until(deadline))
			assert.Equal(t, "ann", pattern.Caller(ctx).Identity)
			if in.A < 0 {
				return 0, errors.New("negative \xff")
			}
			return in.A / in.B, nil
		}))
		ctx := within(t, 3*time.Second)
		got, err := pattern.Call[int](ctx, req, sum{6, 3})
		require.NoError(t, err)
		assert.Equal(t, 2, got)

		for in, want := range map[any]string{sum{-1, 1}: "negative \uFFFD", sum{1, 0}: "internal: internal error", "text": "bad_request: bad request"} {
			_, err = pattern.Call[int](ctx, req, in)
			var remote *pattern.RemoteError
			require.ErrorAs(t, err, &remote)
			assert.Contains(t, remote.Code+": "+remote.Text, want)
		}
		assert.EqualValues(t, 1, rep.Stats().HandlerFailures, "the panic")
	})
}

func TestAHandlerDoesNotPassOnTheCodeOfItsOwnCall(t *testing.T) {
	rep, req := open(t, pattern.NewRep, defaults), open(t, pattern.NewReq, defaults)
	link(t, anyInproc, rep, req)
	serve(t, rep, pattern.Handle(func(ctx context.Context, _ int) (int, error) {
		_, err := pattern.Call[int](ctx, req, "no number")
		return 0, fmt.Errorf("paid, and not shipped: %w", err)
	}))
	_, err := pattern.Call[int](within(t, time.Minute), req, 1)
	var remote *pattern.RemoteError
	require.ErrorAs(t, err, &remote)
	assert.Empty(t, remote.Code)
	assert.Contains(t, remote.Text, "paid, and not shipped")
}

func TestAHandlersMessageDoesNotShareItsRequest(t *testing.T) {
	var kept []byte
	handler := pattern.HandleMessage(func(_ context.Context, m *codec.Message) (_ *codec.Message, err error) {
		kept, err = m.Bytes()
		return nil, err
	})
	envelope, err := codec.Marshal(codec.Bytes([]byte("first")))
	require.NoError(t, err)
	_, err = handler(patient(t), socket.Msg{Frames: [][]byte{envelope}})
	require.NoError(t, err)
	clear(envelope)
	assert.Equal(t, "first", string(kept))
}
