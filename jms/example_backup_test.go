package jms_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/jms"
)

func ExampleAdmin_Backup() {
	must := func(err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "skein")
	must(err)
	defer os.RemoveAll(dir)
	node, err := jms.Open(jms.Config{Dir: filepath.Join(dir, "old")})
	must(err)
	defer node.Close()
	must(node.DeclareQueue("orders", jms.QueueConfig{}))
	must(node.Send(ctx, jms.Queue("orders"), codec.Text("two teas")))

	var file bytes.Buffer
	_, err = node.Admin(node.ID()).Backup(ctx, &file, func(p jms.BackupProgress) {
		log.Printf("%d of about %d bytes", p.Bytes, p.Total)
	})
	must(err)
	info, err := jms.Restore(ctx, &file, filepath.Join(dir, "new"), nil)
	must(err)
	fmt.Println(info.Messages, info.Node == node.ID())
	// Output: 1 true
}
