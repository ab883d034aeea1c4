//go:build !race

package pattern_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// The race detector makes pools forget, so this file is left out under it.

func TestSendAndRecvIntoDoNotAllocate(t *testing.T) {
	eachTransport(t, func(t *testing.T, endpoint string) {
		push, pull := open(t, pattern.NewPush, defaults), open(t, pattern.NewPull, defaults)
		pub, sub := open(t, pattern.NewPub, defaults), subscribed(t, defaults, "")
		dealer, router := open(t, pattern.NewDealer, defaults), open(t, pattern.NewRouter, defaults)
		req, rep := open(t, pattern.NewReq, defaults), open(t, pattern.NewRep, defaults)
		link(t, endpoint, pull, push)
		link(t, endpoint, pub, sub)
		link(t, endpoint, router, dealer)
		link(t, endpoint, rep, req)
		ctx := patient(t)
		require.NoError(t, pub.WaitSubscriber(ctx, ""))

		var m socket.Msg
		var e codec.Message
		topic, empty := []byte("prices"), []byte("\x95\x01\x80\x80\xa4none\xc0")
		msgs, envelopes := make([]socket.Msg, 4), make([]codec.Message, 4)
		must := func(errs ...error) {
			for _, err := range errs {
				if err != nil {
					t.Fatal(err)
				}
			}
		}
		for _, size := range []int{64, 1024, 200_000} {
			body := make([]byte, size)
			sent := codec.Bytes(body)
			sent.ID, sent.Destination = "id", "topic:a name that is too long for the stack"
			for name, round := range map[string]func(){
				"push": func() {
					must(push.Send(ctx, body), push.Send(ctx, body, body), pull.RecvInto(ctx, &m), pull.RecvInto(ctx, &m))
				},
				"pub": func() { must(pub.Send(ctx, body), sub.RecvInto(ctx, &m)) },
				"dealer": func() {
					must(dealer.Send(ctx, body), router.RecvInto(ctx, &m))
					must(router.Send(ctx, m.Frames[0], body), dealer.RecvInto(ctx, &m))
				},
				"req": func() { must(req.Send(ctx, body), rep.RecvInto(ctx, &m), rep.Send(ctx, body), req.RecvInto(ctx, &m)) },
				"batch": func() {
					must(push.Send(ctx, body))
					_, err := pull.RecvBatch(ctx, msgs)
					must(err, push.SendMessage(ctx, codec.Bytes(body)))
					_, err = pull.RecvMessageBatch(ctx, envelopes)
					must(err)
				},
				"push an envelope":            func() { must(push.SendMessage(ctx, codec.Bytes(body)), pull.RecvMessageInto(ctx, &e)) },
				"publish an envelope":         func() { must(pub.SendMessage(ctx, sent), sub.RecvMessageInto(ctx, &e)) },
				"publish with no destination": func() { must(pub.Send(ctx, topic, empty), sub.RecvMessageInto(ctx, &e)) },
				"route an envelope": func() {
					must(dealer.SendMessage(ctx, sent))
					route, err := router.RecvMessageInto(ctx, &e)
					must(err, router.SendMessage(ctx, &e, route...), dealer.RecvMessageInto(ctx, &e))
				},
				"request an envelope": func() {
					must(req.SendMessage(ctx, sent), rep.RecvMessageInto(ctx, &e), rep.SendMessage(ctx, &e), req.RecvMessageInto(ctx, &e))
				},
			} {
				assert.Zero(t, testing.AllocsPerRun(200, round), "%s, %d bytes", name, size)
			}
		}
	})
}
