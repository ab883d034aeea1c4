package bench

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/skeinmq/skein/bench/internal/driver"
)

// ServerConfig says where [Serve] listens.
type ServerConfig struct {
	// Bind is the endpoint that clients give as [Config.Connect].
	Bind string
	// DataPort is the second TCP port, which carries the measured messages.
	// By default each row takes a free one.
	DataPort uint16
	// Ready, if set, is called with the bound address before any client is
	// served.
	Ready func(addr string)
	// Logger, if set, gets a record for each row.
	Logger *slog.Logger
}

// Serve runs the other end of the rows that clients ask for, one row at a
// time and within the limits given in [Config]. It admits any client. It
// returns nil once ctx has ended and its sockets are closed.
func Serve(ctx context.Context, cfg ServerConfig) error {
	server, err := driver.Listen(cfg.Bind, cfg.DataPort, cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)))
	if err != nil {
		return err
	}
	if cfg.Ready != nil {
		cfg.Ready(server.Addr())
	}
	if err := server.Serve(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}
