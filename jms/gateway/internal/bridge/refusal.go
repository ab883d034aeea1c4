package bridge

import (
	"errors"
	"slices"
	"time"
)

// A server that refuses a batch seldom says whether one message is at fault, or the whole
// route. To keep a faulty message for ever would stop the route. To dead-letter messages
// because of a faulty route would empty the route's queue.
//
// So after a refusal the batch is sent again, one message at a time. A message that is refused
// maxRefusals times is set aside, and the messages behind it go ahead. Once one of those has
// been confirmed, the route is known to work. The message that was set aside is then tried
// again, and one more refusal makes it a dead letter.
const (
	maxRefusals  = 3
	refusalPause = 250 * time.Millisecond
)

// A refusalError is a failure that one message of a batch may have caused. If certain is set,
// only a message can have caused it.
type refusalError struct {
	error
	certain bool
}

func (e refusalError) Unwrap() error { return e.error }

// MaybeRefused marks err as a failure that one message of a batch may have caused. A lost
// connection is such a failure: a server that hangs up in the middle of a large message sends
// a reset, which destroys the server's explanation.
func MaybeRefused(err error) error { return refusalError{err, false} }

// Refused marks err as a failure that only a message can cause.
func Refused(err error) error { return refusalError{err, true} }

// A history is how the attempts to send a parcel have gone.
type history struct {
	sendAlone  bool // the parcel was in a batch that was refused
	refusals   int  // of the parcel when it was sent alone
	routeWorks bool // another parcel was confirmed while this one was set aside
}

func (h *history) isSetAside() bool { return h.refusals >= maxRefusals }

// choose returns the parcels to send next. It returns none if all are set aside, and the route
// is not yet known to work.
func choose(held []*Parcel) []*Parcel {
	i := slices.IndexFunc(held, func(p *Parcel) bool { return !p.isSetAside() || p.routeWorks })
	switch {
	case i < 0:
		return nil
	case held[i].sendAlone:
		return held[i : i+1]
	}
	return held[i:]
}

// retry gives each parcel that is set aside another try.
func retry(held []*Parcel) {
	for _, p := range held {
		p.refusals = maxRefusals - 1
	}
}

// recordOutcome notes the outcome of sending a batch, which is a part of held. It reports
// whether err is a refusalError.
func recordOutcome(held, batch []*Parcel, err error) bool {
	if slices.ContainsFunc(batch, func(p *Parcel) bool { return p.Confirmed }) {
		for _, p := range held {
			p.routeWorks = p.isSetAside()
		}
	}
	refusal, refused := errors.AsType[refusalError](err)
	for _, p := range batch {
		p.sendAlone = p.sendAlone || refused
		if refused && len(batch) == 1 {
			p.refusals++
			if p.routeWorks || refusal.certain {
				p.Unfit = err
			}
		}
	}
	return refused
}
