package xmpp_test

import (
	"context"
	"log"
	"os"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/xmpp"
)

// Alerts go to a chat room, and contacts' presence comes to a topic.
func ExampleBridge() {
	node, err := jms.Open(jms.Config{Peers: []string{"tcp://127.0.0.1:7400"}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	bridge, err := xmpp.OpenBridge(context.Background(), node, gateway.Config{
		Name: "chat", URL: "xmpp://127.0.0.1:5222", User: "bot@localhost", Password: os.Getenv("CHAT_PASSWORD"),
		Out: []gateway.Out{{From: jms.Queue("alerts"), To: "room:ops@rooms.localhost"}},
		In:  []gateway.In{{From: "presence:*", To: jms.Topic("presence")}},
	})
	if err != nil {
		log.Print(err)
		return
	}
	defer bridge.Close()
	<-node.Done()
}
