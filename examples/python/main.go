// Python serves envelopes to peer.py, a client that uses only pyzmq and
// msgpack. Pass -python to choose the interpreter that has them.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
)

//go:embed peer.py
var peer string

type order struct {
	Item  string `msgpack:"item"`
	Count int    `msgpack:"count"`
}

type receipt struct {
	Cents int `msgpack:"cents"`
}

var currencies = map[string]string{"eu": "EUR", "us": "USD"}

func main() {
	python := flag.String("python", "python3", "an interpreter that has pyzmq and msgpack")
	flag.Parse()
	if err := run(context.Background(), *python); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, python string) error {
	rep := pattern.NewRep(socket.Config{})
	defer rep.Close()
	addr, err := rep.Bind("tcp://127.0.0.1:*")
	if err != nil {
		return err
	}
	go rep.Serve(ctx, pattern.HandleMessage(sell)) //nolint:errcheck // it ends when rep is closed

	cmd := exec.CommandContext(ctx, python, "-c", peer, addr)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("run peer.py, which needs pyzmq and msgpack (-python chooses the interpreter): %w", err)
	}
	return nil
}

func sell(_ context.Context, m *codec.Message) (*codec.Message, error) {
	o, err := codec.DecodeObject[order](m)
	if err != nil {
		return nil, err
	}
	region, err := m.Property("region").AsString()
	if err != nil {
		return nil, err
	}
	if o.Item != "tea" {
		return nil, fmt.Errorf("we have no %s", o.Item)
	}
	reply, err := codec.Object(receipt{Cents: 250 * o.Count})
	if err != nil {
		return nil, err
	}
	reply.SetProperty("currency", codec.StringValue(currencies[region]))
	return reply, nil
}
