package zmq4compat_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/go-zeromq/zmq4"

	"github.com/skeinmq/skein/pattern/zmq4compat"
	"github.com/skeinmq/skein/socket"
)

func ExampleOption() {
	ctx := context.Background()
	router := zmq4compat.NewRouter(ctx, zmq4compat.WithConfig(socket.Config{HeartbeatInterval: time.Second}))
	defer router.Close()
	dealer := zmq4compat.NewDealer(ctx, zmq4compat.WithID(zmq4.SocketIdentity("ada")))
	defer dealer.Close()

	// From here on it is a go-zeromq program.
	if err := router.Listen("tcp://127.0.0.1:0"); err != nil {
		log.Panic(err)
	}
	if err := dealer.Dial("tcp://" + router.Addr().String()); err != nil {
		log.Panic(err)
	}
	if err := dealer.Send(zmq4.NewMsgString("hello")); err != nil {
		log.Panic(err)
	}
	fmt.Println(router.Recv())
	// Output: Msg{Frames:{"ada", "hello"}} <nil>
}
