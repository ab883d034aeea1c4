package gateway_test

import (
	"errors"
	"fmt"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/jms/gateway"
	"github.com/skeinmq/skein/jms/gateway/amqp"
)

// A bridge's settings can be checked without a node or a broker. The error names the route and
// the field that are wrong.
func ExampleConfigError() {
	err := amqp.CheckBridge(gateway.Config{
		Name: "rabbit",
		URL:  "amqp://127.0.0.1:5672",
		Out:  []gateway.Out{{From: jms.Queue("orders"), To: "exchange:shop"}},
		In:   []gateway.In{{From: "invoices", To: jms.Queue("invoices")}},
	})
	if mistake, ok := errors.AsType[*gateway.ConfigError](err); ok {
		fmt.Println(mistake.List, mistake.Index, mistake.Field)
		fmt.Println(mistake.Err)
	}
	// Output:
	// in 0 from
	// "invoices": write the broker's queue:NAME
}
