package home

import "github.com/skeinmq/skein/jms/internal/wire"

// ReauthorizeConsumers asks the guard again about each destination that p consumes from. For
// each destination that the guard now refuses, it ends the consumers, frees their messages, and
// calls ended. It must not run at the same time as Receive.
func (p *Peer) ReauthorizeConsumers(ended func(destination string, cause error)) {
	byDestination := map[string][]*consumer{}
	p.turn(func() {
		for _, c := range p.consumers {
			byDestination[c.destination] = append(byDestination[c.destination], c)
		}
	})
	for destination, consumers := range byDestination {
		err := p.allow(wire.MayConsume, destination)
		if err == nil {
			continue
		}
		p.turn(func() {
			for _, c := range consumers {
				if p.consumers[c.id] == c { // its queue may have been deleted meanwhile
					c.detach(false)
					p.tell(wire.Op{Kind: wire.Cancel, Consumer: c.id, Error: wire.Denied.Refusal(err)})
				}
			}
		})
		ended(destination, err)
	}
}
