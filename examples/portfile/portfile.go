package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"

	"github.com/skeinmq/skein/transport"
)

// portFile is the transport of portfile://path. A server takes any free port on the
// loopback interface, and writes it to the file, which clients read on each dial.
type portFile struct{}

func (portFile) Listen(e transport.Endpoint) (net.Listener, error) {
	file, err := os.OpenFile(e.Address, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return nil, err // the file of a server that has crashed must be removed first
	}
	l, err := transport.TCP{}.Listen(onLoopback("*"))
	if err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(e.Address))
	}
	bound := listener{l, e.Address}
	_, err = fmt.Fprint(file, l.Addr().(*net.TCPAddr).Port)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, bound.Close())
	}
	return bound, nil
}

func (portFile) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	port, err := os.ReadFile(e.Address)
	if err != nil {
		return nil, err // the socket dials again
	}
	return transport.TCP{}.Dial(ctx, onLoopback(string(port)))
}

// IsLocal lets a node bind the scheme with no authentication.
func (portFile) IsLocal(context.Context, transport.Endpoint) bool { return true }

func onLoopback(port string) transport.Endpoint {
	return transport.Endpoint{Scheme: "tcp", Address: "127.0.0.1:" + port}
}

// A listener has the file's path as its address, and removes the file when it closes.
type listener struct {
	net.Listener
	path string
}

func (l listener) Addr() net.Addr { return &net.UnixAddr{Net: "portfile", Name: l.path} }
func (l listener) Close() error   { return errors.Join(os.Remove(l.path), l.Listener.Close()) }
