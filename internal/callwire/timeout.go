package callwire

import (
	"bytes"
	"encoding/binary"
	"math"
	"time"
)

// PendingTimeout is the Timeout to encode in a request whose real timeout is set later, by
// [SetTimeout]. A request may wait for a server, or go to a second server, and must then carry
// only the time that is left.
const PendingTimeout = math.MaxUint32 * time.Millisecond

// pending is PendingTimeout in a header. Nothing before it in an envelope can look
// the same, since no string holds the byte 0xff.
var pending = []byte("\xa7timeout\xce\xff\xff\xff\xff")

// SetTimeout overwrites the first PendingTimeout in data, which holds an envelope.
// The time left must be more than zero.
func SetTimeout(data []byte, left time.Duration) {
	if i := bytes.Index(data, pending); i >= 0 {
		ms := (min(left, PendingTimeout) - 1).Milliseconds() + 1 // rounded up, as the codec does
		binary.BigEndian.PutUint32(data[i+len(pending)-4:], uint32(ms))
	}
}
