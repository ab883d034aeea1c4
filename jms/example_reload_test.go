package jms_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/skeinmq/skein/jms"
)

func ExampleReloadResult() {
	// A real program would read these from somewhere.
	settings := func() jms.Config {
		return jms.Config{Peers: []string{"inproc://archive"}, SetUserID: true, Authorize: func(a jms.Access) error {
			if a.User != "ops" {
				return errors.New("only ops may")
			}
			return nil
		}}
	}
	node, err := jms.Open(jms.Config{OnReload: func(ctx context.Context, n *jms.Node) (jms.ReloadResult, error) {
		return n.Reconfigure(ctx, settings())
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()

	report, _ := node.Admin(node.ID()).Reload(context.Background())
	fmt.Println(report.Changed, report.NeedsRestart)
	// Output: [Peers: added inproc://archive] [SetUserID]
}
