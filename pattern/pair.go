package pattern

import (
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Pair sends to and receives from one other PAIR socket. While that peer is connected, the
// Pair refuses other peers.
type Pair struct {
	base
	sender
	receiver
}

// NewPair returns a PAIR socket.
func NewPair(cfg socket.Config) *Pair {
	b := engine.NewBalancer(engine.Pair, cfg)
	return &Pair{base{&b.Socket}, sender{b}, receiver{&b.Socket, bare}}
}
