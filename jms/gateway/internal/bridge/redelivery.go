package bridge

import (
	"crypto/sha256"
	"slices"
	"time"

	"github.com/skeinmq/skein/codec"
)

// deliveryCounters are the headers that RabbitMQ changes with each delivery.
var deliveryCounters = []string{"x-delivery-count", "x-acquired-count"}

// redeliveries has the digests of the last messages that were stored after their connection
// had ended. The other system will deliver those messages again, and they then need only an
// acknowledgement.
//
// A message need not have an id, so it is recognised by its content. Each digest is used once.
// So if a digest matches a different message with identical content, the redelivered original
// is stored in that message's place.
type redeliveries []redelivery

type redelivery struct {
	sum        [sha256.Size]byte
	connection <-chan struct{} // the last connection that brought the message
}

// expect notes an arrival that is stored, and could not be acknowledged.
func (r *redeliveries) expect(a *Arrival) {
	if sum, ok := digest(a); ok {
		*r = append((*r)[max(0, len(*r)+1-Window):], redelivery{sum, a.connection})
	}
}

// recognize reports whether an arrival is stored already.
func (r *redeliveries) recognize(a *Arrival) bool {
	earlier := func(e redelivery) bool { return e.connection != a.connection }
	if !a.Redelivered { // a broker sends its redeliveries first, so the rest are not coming
		*r = slices.DeleteFunc(*r, earlier)
	}
	if !slices.ContainsFunc(*r, earlier) {
		return false
	}
	sum, ok := digest(a)
	i := slices.IndexFunc(*r, func(e redelivery) bool { return earlier(e) && e.sum == sum })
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
	m.Expiration, m.DeliveryTime = time.Time{}, time.Time{} // these count from the arrival
	for _, name := range deliveryCounters {
		m.DeleteProperty(name)
	}
	data, err := codec.Marshal(m)
	return sha256.Sum256(data), err == nil
}
