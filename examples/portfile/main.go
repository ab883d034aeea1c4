// Portfile adds a scheme of its own, with which a client finds a server that has no
// fixed port, and follows it through a restart. The scheme is in portfile.go.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

var config = socket.Config{Transports: map[string]transport.Transport{"portfile": portFile{}}}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "portfile")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	endpoint := "portfile://" + filepath.Join(dir, "news.port")

	pull := pattern.NewPull(config)
	defer pull.Close()
	if err := pull.Connect(endpoint); err != nil {
		return err
	}
	for _, server := range []string{"first", "second"} {
		if err := announce(ctx, endpoint, "hello from the "+server+" server"); err != nil {
			return err
		}
		news, err := pull.Recv(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%s\n", news.Frames[0])
	}
	return nil
}

// announce is a server that binds a new port, delivers one message, and stops.
func announce(ctx context.Context, endpoint, news string) error {
	push := pattern.NewPush(config)
	defer push.Close()
	if _, err := push.Bind(endpoint); err != nil {
		return err
	}
	if err := push.Send(ctx, []byte(news)); err != nil {
		return err
	}
	return push.Shutdown(ctx)
}
