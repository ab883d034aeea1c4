// Rpcpython serves calls and streams to demo.py, which makes them with client.py:
// a client to copy, that uses only pyzmq and msgpack. Pass -python to choose the
// interpreter that has them.
package main

import (
	"context"
	"embed"
	"flag"
	"fmt"
	"io"
	"iter"
	"log"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/skeinmq/skein/pattern/rpc"
)

//go:embed client.py demo.py
var scripts embed.FS

type order struct {
	Item  string `msgpack:"item"`
	Count int    `msgpack:"count"`
}

const teaCents = 250

var (
	currencies = map[string]string{"eu": "EUR", "us": "USD"}
	inStock    = rpc.Detail[[]string]{Name: "shop.InStock"}
)

func main() {
	python := flag.String("python", "python3", "an interpreter that has pyzmq and msgpack")
	flag.Parse()
	if err := run(context.Background(), *python, os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, python string, out io.Writer) error {
	server := rpc.NewServer(rpc.ServerConfig{})
	defer server.Close()
	rpc.Method[order, int]{Name: "shop.Place"}.Handle(server, place)
	rpc.ServerStream[string, int]{Name: "shop.Watch"}.Handle(server, watch)
	rpc.ClientStream[order, int]{Name: "shop.Total"}.Handle(server, total)
	rpc.BidiStream[order, int]{Name: "shop.Quote"}.Handle(server, quote)
	addr, err := server.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}

	dir, err := os.MkdirTemp("", "rpcpython")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, scripts); err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, python, filepath.Join(dir, "demo.py"), addr)
	cmd.Stdout, cmd.Stderr = out, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run demo.py, which needs pyzmq and msgpack (-python chooses the interpreter): %w", err)
	}
	return nil
}

func place(ctx context.Context, o order) (cents int, err error) {
	if o.Item != "tea" {
		return 0, inStock.Attach(rpc.Errorf(rpc.NotFound, "we have no %s", o.Item), []string{"tea"})
	}
	call := rpc.CallOf(ctx)
	call.ReplyMetadata.Set("currency", currencies[call.Metadata.Get("region")])
	return teaCents * o.Count, nil
}

// watch sends until the caller cancels. Credit keeps it from running far ahead.
func watch(_ context.Context, _ string, send func(int) error) error {
	for cents := teaCents; ; cents++ {
		if err := send(cents); err != nil {
			return err
		}
	}
}

func total(_ context.Context, orders iter.Seq2[order, error]) (cents int, err error) {
	for o, err := range orders {
		if err != nil {
			return 0, err
		}
		cents += teaCents * o.Count
	}
	return cents, nil
}

func quote(_ context.Context, orders iter.Seq2[order, error], send func(int) error) error {
	for o, err := range orders {
		if err != nil {
			return err
		}
		if err := send(teaCents * o.Count); err != nil {
			return err
		}
	}
	return nil
}
