// Reqrep sends requests to a service and prints its replies, with no broker
// between them. The two ends would usually be separate programs.
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	rep := pattern.NewRep(socket.Config{})
	defer rep.Close()
	addr, err := rep.Bind("tcp://127.0.0.1:*") // * picks a free port
	if err != nil {
		return err
	}
	go rep.Serve(ctx, shout) //nolint:errcheck // it ends when rep is closed

	req := pattern.NewReq(socket.Config{})
	defer req.Close()
	if err := req.Connect(addr); err != nil {
		return err
	}
	for _, word := range []string{"hello", "world"} {
		reply, err := req.Request(ctx, []byte(word))
		if err != nil {
			return err
		}
		fmt.Printf("%s -> %s\n", word, reply.Frames[0])
	}
	return nil
}

// shout answers one request. Serve may call it for many at once.
func shout(_ context.Context, req socket.Msg) ([][]byte, error) {
	return [][]byte{bytes.ToUpper(req.Frames[0])}, nil
}
