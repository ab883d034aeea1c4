package pattern_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

// check stands for a program's handling of errors.
func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// couple connects the clients to server, and returns a function that closes all.
func couple(server pattern.Socket, clients ...pattern.Socket) (closeAll func()) {
	addr, err := server.Bind("tcp://127.0.0.1:*")
	check(err)
	for _, c := range clients {
		check(c.Connect(addr))
	}
	return func() {
		for _, s := range append(clients, server) {
			check(s.Close())
		}
	}
}

func show(m socket.Msg, err error) {
	check(err)
	fmt.Printf("%q\n", m.Frames)
}

func ExamplePush() {
	ctx := context.Background()
	pull, push := pattern.NewPull(socket.Config{}), pattern.NewPush(socket.Config{})
	defer couple(pull, push)()

	check(push.Send(ctx, []byte("resize"), []byte("cat.jpg")))
	check(push.Shutdown(ctx)) // returns once the peer has read it
	show(pull.Recv(ctx))
	// Output: ["resize" "cat.jpg"]
}

func ExamplePull() {
	ctx := context.Background()
	pull, push := pattern.NewPull(socket.Config{}), pattern.NewPush(socket.Config{})
	defer couple(pull, push)()
	check(push.Send(ctx, []byte("one")))
	check(push.Send(ctx, []byte("two")))

	var m socket.Msg // its memory is used again
	for range 2 {
		check(pull.RecvInto(ctx, &m))
		fmt.Printf("%s from a %s\n", m.Frames[0], m.Peer.Type)
	}
	// Output:
	// one from a PUSH
	// two from a PUSH
}

func ExamplePub() {
	ctx := context.Background()
	pub, sub := pattern.NewPub(socket.Config{}), pattern.NewSub(socket.Config{})
	defer couple(pub, sub)()
	check(sub.Subscribe("prices."))

	check(pub.WaitSubscriber(ctx, "prices.eu"))
	check(pub.Send(ctx, []byte("news"), []byte("nobody wants this")))
	check(pub.Send(ctx, []byte("prices.eu"), []byte("1.08")))
	show(sub.Recv(ctx))
	fmt.Println(pub.Stats().Out.Dropped.NoPeer, "had no subscriber")
	// Output:
	// ["prices.eu" "1.08"]
	// 1 had no subscriber
}

func ExampleXPub() {
	ctx := context.Background()
	xpub, xsub := pattern.NewXPub(socket.Config{}), pattern.NewXSub(socket.Config{})
	defer couple(xpub, xsub)()

	check(xsub.Send(ctx, []byte("\x01prices.")))
	show(xpub.Recv(ctx))
	// Output: ["\x01prices."]
}

func ExampleRep() {
	ctx := context.Background()
	rep, req := pattern.NewRep(socket.Config{}), pattern.NewReq(socket.Config{})
	defer couple(rep, req)()

	go func() {
		_ = rep.Serve(ctx, func(_ context.Context, req socket.Msg) ([][]byte, error) {
			return [][]byte{bytes.ToUpper(req.Frames[0])}, nil
		})
	}()
	show(req.Request(ctx, []byte("hello")))
	// Output: ["HELLO"]
}

func ExampleCall() {
	ctx := context.Background()
	rep, req := pattern.NewRep(socket.Config{}), pattern.NewReq(socket.Config{})
	defer couple(rep, req)()

	type division struct{ A, B int }
	go func() {
		_ = rep.Serve(ctx, pattern.Handle(func(_ context.Context, d division) (int, error) {
			if d.B == 0 {
				return 0, errors.New("division by zero")
			}
			return d.A / d.B, nil
		}))
	}()
	fmt.Println(pattern.Call[int](ctx, req, division{6, 3}))
	fmt.Println(pattern.Call[int](ctx, req, division{6, 0}))
	// Output:
	// 2 <nil>
	// 0 the peer's handler failed: "division by zero"
}

// A handler gives an error a code that the caller can act on.
func ExampleRemoteError() {
	ctx := context.Background()
	rep, req := pattern.NewRep(socket.Config{}), pattern.NewReq(socket.Config{})
	defer couple(rep, req)()

	go func() {
		_ = rep.Serve(ctx, pattern.Handle(func(_ context.Context, item string) (int, error) {
			return 0, &pattern.RemoteError{Code: "sold_out", Text: "no more " + item}
		}))
	}()
	_, err := pattern.Call[int](ctx, req, "tea")
	if remote, ok := errors.AsType[*pattern.RemoteError](err); ok {
		fmt.Println(remote.Code, "-", remote.Text)
	}
	// Output: sold_out - no more tea
}

// A message that is not an envelope is returned inside the error.
func ExampleEnvelopeError() {
	ctx := context.Background()
	pull, push := pattern.NewPull(socket.Config{}), pattern.NewPush(socket.Config{})
	defer couple(pull, push)()
	check(push.Send(ctx, []byte("plain text")))

	_, err := pull.RecvMessage(ctx)
	if bad, ok := errors.AsType[*pattern.EnvelopeError](err); ok {
		fmt.Printf("%q\n", bad.Msg.Frames)
	}
	// Output: ["plain text"]
}

func ExampleRouter() {
	ctx := context.Background()
	router, dealer := pattern.NewRouter(socket.Config{}), pattern.NewDealer(socket.Config{Identity: "ann"})
	defer couple(router, dealer)()

	check(dealer.Send(ctx, []byte("ready")))
	show(router.Recv(ctx))
	check(router.Send(ctx, []byte("ann"), []byte("work")))
	show(dealer.Recv(ctx))
	// Output:
	// ["ann" "ready"]
	// ["work"]
}

func ExamplePair() {
	a, b := pattern.NewPair(socket.Config{}), pattern.NewPair(socket.Config{})
	defer couple(a, b)()

	check(b.Send(context.Background(), []byte("ping")))
	<-a.Readable() // or one case of a select
	show(a.TryRecv())
	// Output: ["ping"]
}

func ExampleProxy() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	front, producer := pattern.NewPull(socket.Config{}), pattern.NewPush(socket.Config{})
	back, worker := pattern.NewPush(socket.Config{}), pattern.NewPull(socket.Config{})
	defer couple(front, producer)()
	defer couple(back, worker)()

	go func() { _ = pattern.Proxy(ctx, front, back, nil) }()
	check(producer.Send(ctx, []byte("job")))
	show(worker.Recv(ctx))
	// Output: ["job"]
}
