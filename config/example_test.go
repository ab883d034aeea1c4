package config_test

import (
	"context"
	"fmt"
	"log"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/config"
)

func Example() {
	file, err := config.Load("testdata/shop.toml")
	if err != nil {
		log.Fatal(err)
	}
	orders, err := file.Destination("new-orders")
	if err != nil {
		log.Fatal(err)
	}
	service, err := file.Open(config.Options{})
	if err != nil {
		log.Fatal(err)
	}
	defer service.Close()

	err = service.Node().Send(context.Background(), orders, codec.Text("two teas"))
	fmt.Println(orders, err)
	// Output: queue:orders.eu <nil>
}
