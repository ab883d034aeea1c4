package bridge

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
)

// deliveryCounters are the headers that RabbitMQ changes with each delivery.
var deliveryCounters = []string{"x-delivery-count", "x-acquired-count"}

// repeats are the digests of the last messages that were stored after their
// connection had ended. The other side will deliver those again, and they then
// need only an acknowledgement.
//
// A message need not have an id, so it is known by its content. A digest is used
// once: if it matches an identical twin, the original is stored in the twin's place.
type repeats []repeat

type repeat struct {
	sum        [sha256.Size]byte
	connection <-chan struct{} // that brought it last
}

// expect notes an arrival that is stored, and could not be acknowledged.
func (r *repeats) expect(a *Arrival) {
	if sum, ok := digest(a); ok {
		*r = append((*r)[max(0, len(*r)+1-Window):], repeat{sum, a.connection})
	}
}

// recognize reports whether an arrival is stored already.
func (r *repeats) recognize(a *Arrival) bool {
	earlier := func(e repeat) bool { return e.connection != a.connection }
	if !a.Redelivered { // a broker delivers repeats first, so the rest are not coming
		*r = slices.DeleteFunc(*r, earlier)
	}
	if !slices.ContainsFunc(*r, earlier) {
		return false
	}
	sum, ok := digest(a)
	i := slices.IndexFunc(*r, func(e repeat) bool { return earlier(e) && e.sum == sum })
	if !ok || i < 0 {
		return false
	}
	*r = slices.Delete(*r, i, i+1)
	return true
}

// digest covers all of a message that stays the same from one delivery to the next.
func digest(a *Arrival) (sum [sha256.Size]byte, ok bool) {
	if a.Message == nil {
		return sum, false
	}
	m := a.Message.Clone()
	m.Expiration, m.DeliveryTime = time.Time{}, time.Time{} // which count from the arrival
	for _, name := range deliveryCounters {
		m.DeleteProperty(name)
	}
	data, err := codec.Marshal(m)
	return sha256.Sum256(data), err == nil
}
