package socket_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func ExampleMsg_Set() {
	var m socket.Msg
	m.Set([]byte("topic"), []byte("body"))
	fmt.Printf("%q\n", m.Frames)
	// Output: ["topic" "body"]
}

func ExampleStats() {
	push := pattern.NewPush(socket.Config{QueueMessages: 2, Overflow: socket.DropOldest})
	defer push.Close()
	for range 5 {
		_ = push.TrySend([]byte("reading"))
	}
	out := push.Stats().Out
	fmt.Println(out.Accepted, "accepted,", out.Queued, "queued,", out.Dropped.Full, "dropped")
	// Output: 5 accepted, 2 queued, 3 dropped
}

func ExampleEvent() {
	events := make(chan socket.Event, 1)
	pull := pattern.NewPull(socket.Config{OnEvent: func(e socket.Event) {
		select {
		case events <- e:
		default:
		}
	}})
	defer pull.Close()
	pub := pattern.NewPub(socket.Config{})
	defer pub.Close()
	addr, _ := pull.Bind("inproc://example")
	_ = pub.Connect(addr)

	e := <-events
	fmt.Println(e.Kind, errors.Is(e.Err, socket.ErrIncompatible))
	// Output: refused true
}

func ExampleShutdownError() {
	push := pattern.NewPush(socket.Config{})
	_ = push.Connect("inproc://nobody")
	_ = push.TrySend([]byte("last words"))

	ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
	defer cancel()
	if failure, ok := errors.AsType[*socket.ShutdownError](push.Shutdown(ctx)); ok {
		fmt.Println(failure.Unwritten, "unwritten")
	}
	// Output: 1 unwritten
}
