package driver

import (
	"context"

	"github.com/skeinmq/skein/bench/internal/workload"
)

// sides is how one pattern runs. Adding a pattern adds an entry to patterns.
type sides struct {
	// server makes the socket to bind, and the function that works it.
	server func(w workload.Workload) (binder, func(context.Context) error)
	// client connects to addr and measures, and tells p of each message.
	client func(ctx context.Context, w workload.Workload, addr string, p *watchdog) (workload.Result, error)
}

type binder interface {
	Bind(endpoint string) (string, error)
	Close() error
}

var patterns = map[string]sides{
	workload.PushPull:     {newPusher, measurePull},
	workload.PubSub:       {newPublisher, measureSubs},
	workload.DealerRouter: {newRouter, measureDealer},
	workload.ReqRep:       {newReplier, measureReq},
	workload.RPC:          {newCallServer, measureCalls},
}
