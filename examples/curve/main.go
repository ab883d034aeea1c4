// Curve encrypts a connection, and admits only a client whose key the server
// knows. Real programs keep their keys in files, which `skein keygen` writes.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	serverKey, friendKey, strangerKey := security.GenerateKey(), security.GenerateKey(), security.GenerateKey()

	server := pattern.NewRep(socket.Config{
		Security:  security.CurveServer{Secret: serverKey},
		Authorize: security.AllowKeys(friendKey.Public()),
	})
	defer server.Close()
	addr, err := server.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}
	go server.Serve(ctx, reveal) //nolint:errcheck // it ends when server is closed

	// A client needs its own secret key, and the server's public one.
	answer, err := ask(ctx, addr, security.CurveClient{Server: serverKey.Public(), Secret: friendKey})
	if err != nil {
		return err
	}
	fmt.Println("friend:", answer)

	answer, err = ask(ctx, addr, security.CurveClient{Server: serverKey.Public(), Secret: strangerKey})
	if errors.Is(err, socket.ErrRejected) {
		answer = "rejected"
	} else if err != nil {
		return err
	}
	fmt.Println("stranger:", answer)
	return nil
}

func reveal(context.Context, socket.Msg) ([][]byte, error) {
	return [][]byte{[]byte("the key is under the mat")}, nil
}

func ask(ctx context.Context, addr string, keys security.CurveClient) (string, error) {
	// Connect works in the background, so a refusal comes as an event.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	client := pattern.NewReq(socket.Config{Security: keys, OnEvent: func(e socket.Event) {
		if e.Kind == socket.Refused {
			stop(e.Err)
		}
	}})
	defer client.Close()
	if err := client.Connect(addr); err != nil {
		return "", err
	}
	reply, err := client.Request(ctx, []byte("where is the key?"))
	if err != nil {
		return "", errors.Join(err, context.Cause(ctx))
	}
	return string(reply.Frames[0]), nil
}
