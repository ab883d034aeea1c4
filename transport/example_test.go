package transport_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/transport"
)

// announced is a transport that prints each dial, and leaves the work to another.
type announced struct{ transport.Local }

func (a announced) Dial(ctx context.Context, e transport.Endpoint) (net.Conn, error) {
	fmt.Println("dialling", e)
	return a.Local.Dial(ctx, e)
}

// A socket's Config adds a scheme by naming its transport.
func ExampleTransport() {
	cfg := socket.Config{Transports: map[string]transport.Transport{"loud": announced{transport.Inproc{}}}}
	pull, push := pattern.NewPull(cfg), pattern.NewPush(cfg)
	defer pull.Close()
	defer push.Close()
	endpoint, err := pull.Bind("loud://jobs")
	check(err)
	check(push.Connect(endpoint))

	check(push.Send(context.Background(), []byte("spin")))
	job, err := pull.Recv(context.Background())
	check(err)
	fmt.Printf("%s\n", job.Frames[0])
	// Output:
	// dialling loud://jobs
	// spin
}

// A wrapper that embeds a Local keeps its IsLocal, and one that embeds a Transport does not.
func ExampleLocal() {
	type silent struct{ transport.Transport }
	e := transport.Endpoint{Scheme: "own", Address: "jobs"}
	fmt.Println(transport.IsLocal(context.Background(), announced{transport.Inproc{}}, e))
	fmt.Println(transport.IsLocal(context.Background(), silent{transport.Inproc{}}, e))
	// Output:
	// true
	// false
}

func ExampleEndpoint() {
	e, err := transport.ParseConnect("TCP://LocalHost:05555")
	check(err)
	fmt.Println(e.Scheme, e.Address)

	_, err = transport.ParseConnect("tcp://localhost")
	fmt.Println(err)
	// Output:
	// tcp localhost:5555
	// no port: write tcp://localhost:5555
}

func ExampleParts() {
	parts, err := transport.Endpoint{Scheme: "ws", Address: "[::1]:8080/prices"}.Parts()
	check(err)
	fmt.Println(parts.Host, parts.Port, parts.Path)

	parts.Host = "localhost"
	fmt.Println(parts)
	// Output:
	// ::1 8080 /prices
	// localhost:8080/prices
}

func ExampleTCP() {
	l, err := transport.TCP{}.Listen(transport.Endpoint{Scheme: "tcp", Address: "127.0.0.1:*"})
	check(err)
	defer l.Close()
	c, err := transport.TCP{}.Dial(context.Background(), transport.Endpoint{Scheme: "tcp", Address: l.Addr().String()})
	check(err)
	defer c.Close()
	fmt.Printf("%T\n", c)
	// Output: *net.TCPConn
}

func ExampleIPC() {
	l, err := transport.IPC{}.Listen(transport.Endpoint{Scheme: "ipc", Address: "*"})
	check(err)
	defer l.Close() // removes the temporary path
	c, err := transport.IPC{}.Dial(context.Background(), transport.Endpoint{Scheme: "ipc", Address: l.Addr().String()})
	check(err)
	defer c.Close()
	fmt.Printf("%T\n", c)
	// Output: *net.UnixConn
}

func ExampleInproc() {
	e := transport.Endpoint{Scheme: "inproc", Address: "greetings"}
	go func() {
		c, err := transport.Inproc{}.Dial(context.Background(), e) // waits for Listen
		check(err)
		defer c.Close()
		fmt.Fprint(c, "hello")
	}()

	l, err := transport.Inproc{}.Listen(e)
	check(err)
	defer l.Close()
	c, err := l.Accept()
	check(err)
	defer c.Close()
	greeting, err := io.ReadAll(c)
	check(err)
	fmt.Printf("%s\n", greeting)
	// Output: hello
}

// With a scheme of its own, TLS can have a configuration other than the socket's.
func ExampleTLS() {
	partner := transport.TLS{Config: &tls.Config{ServerName: "partner.example", MinVersion: tls.VersionTLS13}}
	pull := pattern.NewPull(socket.Config{Transports: map[string]transport.Transport{"partner": partner}})
	defer pull.Close()

	// This one can only connect.
	_, err := pull.Bind("partner://127.0.0.1:*")
	fmt.Println(err)
	// Output: bind "partner://127.0.0.1:*": no certificate: binding partner:// needs a TLS configuration with Certificates or GetCertificate
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
