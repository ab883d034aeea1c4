package wire

import (
	"crypto/rand"
	"strconv"
	"sync/atomic"
)

// An IDSource makes the ids of messages. Each id is a random prefix and a counter, so no two
// sources make the same id. It is safe for use by many goroutines.
type IDSource struct {
	prefix string
	last   atomic.Uint64
}

// NewIDSource returns an IDSource with a prefix of its own.
func NewIDSource() *IDSource { return &IDSource{prefix: "ID:" + rand.Text()[:16] + "-"} }

// Next returns a new id.
func (s *IDSource) Next() string {
	var id [48]byte
	return string(strconv.AppendUint(append(id[:0], s.prefix...), s.last.Add(1), 36))
}
