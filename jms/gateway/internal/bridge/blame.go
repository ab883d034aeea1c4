package bridge

import (
	"errors"
	"slices"
	"time"
)

// A server that turns a batch down seldom says whether a message is at fault, or
// the route. To hold the first for ever would stop the route, and to dead-letter
// the second would empty its queue. So the batch is sent again one by one. A
// message that draws several objections is accused, and those behind it go ahead.
// Once one of them has crossed, the route is known to work, and the next objection
// convicts.
const (
	maxObjections  = 3
	objectionPause = 250 * time.Millisecond
)

// An objectionError is a failure for which some one message may be to blame.
type objectionError struct {
	error
	certain bool
}

func (e objectionError) Unwrap() error { return e.error }

// Object marks a failure for which some one message of a batch may be to blame.
// Hanging up is one: a server that does so in the middle of a large message sends
// a reset, which destroys its explanation.
func Object(err error) error { return objectionError{err, false} }

// Blame is Object for a failure that only a message can cause.
func Blame(err error) error { return objectionError{err, true} }

// A record is what is held against a parcel.
type record struct {
	suspect    bool
	objections int
	witnessed  bool
}

func (r *record) accused() bool { return r.objections >= maxObjections }

// choose returns the parcels to send next, or none if all wait for a witness.
func choose(held []*Parcel) []*Parcel {
	i := slices.IndexFunc(held, func(p *Parcel) bool { return !p.accused() || p.witnessed })
	switch {
	case i < 0:
		return nil
	case held[i].suspect:
		return held[i : i+1]
	}
	return held[i:]
}

// retry gives each of the accused another try.
func retry(held []*Parcel) {
	for _, p := range held {
		p.objections = maxObjections - 1
	}
}

// judge takes note of how sending a batch of held has ended, and reports whether
// that was in an objection.
func judge(held, batch []*Parcel, err error) bool {
	if slices.ContainsFunc(batch, func(p *Parcel) bool { return p.Confirmed }) {
		for _, p := range held {
			p.witnessed = p.accused()
		}
	}
	objection, objected := errors.AsType[objectionError](err)
	for _, p := range batch {
		p.suspect = p.suspect || objected
		if objected && len(batch) == 1 {
			p.objections++
			if p.witnessed || objection.certain {
				p.Unfit = err
			}
		}
	}
	return objected
}
