package pattern

import (
	"github.com/skeinmq/skein/internal/engine"
	"github.com/skeinmq/skein/socket"
)

// Pair sends to and receives from one other PAIR. While that one is connected,
// it refuses others.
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
