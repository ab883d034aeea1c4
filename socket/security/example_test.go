package security_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"

	"github.com/skeinmq/skein/pattern"
	"github.com/skeinmq/skein/socket"
	"github.com/skeinmq/skein/socket/security"
)

// deliver sends one message from a client to a server, and returns its sender.
func deliver(server, client socket.Config) *socket.Peer {
	pull, push := pattern.NewPull(server), pattern.NewPush(client)
	defer pull.Close()
	defer push.Close()
	addr, err := pull.Bind("tcp://127.0.0.1:*")
	if err == nil {
		err = errors.Join(push.Connect(addr), push.Send(context.Background(), []byte("hello")))
	}
	if err != nil {
		log.Panic(err)
	}
	msg, err := pull.Recv(context.Background())
	if err != nil {
		log.Panic(err)
	}
	return msg.Peer
}

func ExampleCurveServer() {
	serverKey, clientKey := security.GenerateKey(), security.GenerateKey()
	peer := deliver(
		socket.Config{Security: security.CurveServer{Secret: serverKey}, Authorize: security.AllowKeys(clientKey.Public())},
		socket.Config{Security: security.CurveClient{Server: serverKey.Public(), Secret: clientKey}},
	)
	fmt.Println(peer.User == clientKey.Public().String())
	// Output: true
}

func ExamplePlainServer() {
	peer := deliver(
		socket.Config{Security: security.PlainServer{}, Authorize: security.AllowPasswords(map[string]string{"ann": "sesame"})},
		socket.Config{Security: security.PlainClient{User: "ann", Password: "sesame"}},
	)
	fmt.Println(peer.User)
	// Output: ann
}

func ExampleAuthorizer() {
	local := security.AllowNetworks(netip.MustParsePrefix("127.0.0.0/8"))
	name := func(_ context.Context, c security.Client) (string, error) { return "guest by " + c.Mechanism, nil }
	fmt.Println(deliver(socket.Config{Authorize: security.AllOf(local, name)}, socket.Config{}).User)
	// Output: guest by NULL
}

func ExampleSecretKey() {
	key := security.GenerateKey()
	fmt.Println(key, len(key.Z85()), len(key.Public().String()))
	// Output: [secret key] 40 40
}
