package manual

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/go-zeromq/zmq4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/pattern/zmq4compat"
	"github.com/skeinmq/skein/socket"
)

func TestSendingAndReceiving(t *testing.T) {
	ctx, push, pull := soon(t), made(t, pattern.NewPush), made(t, pattern.NewPull)
	join(t, pull, push)
	header, body := []byte("header"), []byte("body")

	err := push.Send(ctx, header, body)
	require.NoError(t, err)
	msg, err := pull.Recv(ctx)
	require.NoError(t, err)
	assert.Equal(t, [][]byte{header, body}, msg.Frames)

	require.NoError(t, push.Send(ctx, body))
	err = pull.RecvInto(ctx, &msg)
	require.NoError(t, err)
	assert.Equal(t, [][]byte{body}, msg.Frames)

	require.NoError(t, push.Send(ctx, body))
	batch := make([]socket.Msg, 8)
	n, err := pull.RecvBatch(ctx, batch)
	require.NoError(t, err)
	require.Equal(t, 1, n)
	assert.Equal(t, [][]byte{body}, batch[0].Frames)

	require.NoError(t, push.Send(ctx, header))
	var errs []error
	use := func(_ socket.Msg, err error) { errs = append(errs, err, pull.Close()) }
	for msg, err := range pull.Messages(ctx) {
		use(msg, err)
	}
	assert.Equal(t, []error{nil, nil, net.ErrClosed, nil}, errs)
}

func TestSelectingAmongSockets(t *testing.T) {
	orders, prices, push := made(t, pattern.NewPull), made(t, pattern.NewPull), made(t, pattern.NewPush)
	join(t, prices, push)
	require.NoError(t, push.Send(soon(t), []byte("42")))
	ticker := time.NewTicker(time.Minute)
	var msg socket.Msg
	var err error

	select {
	case <-orders.Readable():
		msg, err = orders.TryRecv()
	case <-prices.Readable():
		msg, err = prices.TryRecv()
	case <-ticker.C:
	}
	require.NoError(t, err)
	assert.Equal(t, [][]byte{[]byte("42")}, msg.Frames)
}

func TestRequestAndServe(t *testing.T) {
	ctx, req, rep := soon(t), made(t, pattern.NewReq), made(t, pattern.NewRep)
	join(t, rep, req)
	lookUp := func(key []byte) []byte { return append([]byte("value of "), key...) }

	go rep.Serve(ctx, func(ctx context.Context, req socket.Msg) ([][]byte, error) {
		assert.NoError(t, ctx.Err())
		return [][]byte{lookUp(req.Frames[0])}, nil
	})
	reply, err := req.Request(ctx, []byte("key"))
	require.NoError(t, err)
	assert.Equal(t, "value of key", string(reply.Frames[0]))
}

func TestTypedCalls(t *testing.T) {
	type Order struct{ Item string }
	type Receipt struct{ Item, From string }
	ctx, req, rep := soon(t), made(t, pattern.NewReq), made(t, pattern.NewRep)
	join(t, rep, req)
	place := func(ctx context.Context, o Order, from string) (Receipt, error) {
		return Receipt{o.Item, from}, ctx.Err()
	}

	go rep.Serve(ctx, pattern.Handle(func(ctx context.Context, o Order) (Receipt, error) {
		if o.Item == "" {
			return Receipt{}, &pattern.RemoteError{Code: "no_item", Text: "name an item"}
		}
		return place(ctx, o, pattern.Caller(ctx).User)
	}))
	receipt, err := pattern.Call[Receipt](ctx, req, Order{Item: "tea"})
	require.NoError(t, err)
	assert.Equal(t, Receipt{Item: "tea"}, receipt)

	_, err = pattern.Call[Receipt](ctx, req, Order{})
	var remote *pattern.RemoteError
	require.ErrorAs(t, err, &remote)
	assert.Equal(t, []string{"no_item", "name an item"}, []string{remote.Code, remote.Text})
}

func TestPublishing(t *testing.T) {
	ctx, pub, sub := soon(t), made(t, pattern.NewPub), made(t, pattern.NewSub)
	join(t, pub, sub)
	quote := []byte("71.20")

	err := sub.Subscribe("prices.")
	require.NoError(t, err)
	err = pub.WaitSubscriber(ctx, "prices.eu")
	require.NoError(t, err)
	err = pub.Send(ctx, []byte("prices.eu"), quote)
	require.NoError(t, err)
	assert.Equal(t, quote, heard(t, sub).Frames[1])
}

func TestProxies(t *testing.T) {
	ctx := soon(t)
	req, router, dealer, rep := made(t, pattern.NewReq), made(t, pattern.NewRouter), made(t, pattern.NewDealer), made(t, pattern.NewRep)
	pub, xsub, xpub, sub := made(t, pattern.NewPub), made(t, pattern.NewXSub), made(t, pattern.NewXPub), made(t, pattern.NewSub)
	capture := made(t, pattern.NewPub)
	join(t, router, req)
	join(t, dealer, rep)
	join(t, xsub, pub)
	join(t, xpub, sub)

	go pattern.Proxy(ctx, router, dealer, nil)
	go pattern.Proxy(ctx, xsub, xpub, capture)

	go rep.Serve(ctx, echo)
	reply, err := req.Request(ctx, []byte("across"))
	require.NoError(t, err)
	assert.Equal(t, "across", string(reply.Frames[0]))
	require.NoError(t, sub.Subscribe("news"))
	require.NoError(t, pub.WaitSubscriber(ctx, "news"))
	require.NoError(t, pub.Send(ctx, []byte("news")))
	assert.Equal(t, "news", string(heard(t, sub).Frames[0]))
}

func TestShutdownLetsAHandlerFinish(t *testing.T) {
	req, rep, tenSeconds := made(t, pattern.NewReq), made(t, pattern.NewRep), soon(t)
	join(t, rep, req)
	require.NoError(t, req.Send(tenSeconds, []byte("last")))
	interrupted, interrupt := patient(t)
	handler := func(ctx context.Context, req socket.Msg) ([][]byte, error) {
		interrupt()
		return echo(ctx, req)
	}

	go rep.Serve(context.Background(), handler)
	<-interrupted.Done()
	err := rep.Shutdown(tenSeconds)
	require.NoError(t, err)
	assert.Equal(t, "last", string(heard(t, req).Frames[0]))
}

func TestEvents(t *testing.T) {
	alerted, cancel := patient(t)
	alert := func(address string) {
		assert.Contains(t, address, "127.0.0.1:")
		cancel()
	}

	cfg := socket.Config{
		Logger: slog.Default(),
		OnEvent: func(e socket.Event) {
			if errors.Is(e.Err, socket.ErrIncompatible) {
				alert(e.Peer.Address)
			}
		},
	}
	endpoint, err := kept(t, pattern.NewPull(cfg)).Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	require.NoError(t, made(t, pattern.NewPub).Connect(endpoint))
	<-alerted.Done()
	assert.ErrorIs(t, alerted.Err(), context.Canceled)
}

func TestMigratingFromGoZeroMQ(t *testing.T) {
	ctx, id, router := soon(t), zmq4.SocketIdentity("worker"), kept(t, pattern.NewRouter(socket.Config{Handover: true}))
	endpoint, err := router.Bind("tcp://127.0.0.1:*")
	require.NoError(t, err)
	program := func(sock zmq4.Socket) {
		require.NoError(t, sock.Dial(endpoint))
		require.NoError(t, sock.Send(zmq4.NewMsgString("ready")))
		assert.Equal(t, [][]byte{id, []byte("ready")}, heard(t, router).Frames)
		require.NoError(t, sock.Close())
	}
	{
		sock := zmq4.NewDealer(ctx, zmq4.WithID(id))
		program(sock)
	}
	sock := zmq4compat.NewDealer(ctx, zmq4compat.WithID(id))
	program(sock)
}
