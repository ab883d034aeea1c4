package zmtp

import (
	"bytes"
	"errors"
	"fmt"
)

// GreetingSize is the length of the greeting that opens a connection.
const GreetingSize = 64

// VersionSize is the length of the start that greetings of ZMTP 2 and 3 share.
const VersionSize = majorAt + 1

// IsVersion2 reports whether b starts a greeting of ZMTP 2.0, whose revision is 1.
func IsVersion2(b []byte) bool {
	return len(b) >= VersionSize && b[0] == 0xFF && b[signatureEnd]&1 == 1 && b[majorAt] == 1
}

// Offsets within the greeting.
const (
	signatureEnd = 9
	majorAt      = 10
	minorAt      = 11
	mechanismAt  = 12
	asServerAt   = 32
)

// Greeting is what each side says first.
type Greeting struct {
	// Mechanism is "NULL", "PLAIN" or "CURVE".
	Mechanism string
	// Legacy marks ZMTP 3.0, which has no heartbeats and sends subscriptions
	// as messages. Any later version is spoken to as 3.1.
	Legacy bool
	// Server marks a PLAIN or CURVE server. libzmq never sets it.
	Server bool
}

// Append appends the encoded greeting.
func (g Greeting) Append(dst []byte) []byte {
	b := [GreetingSize]byte{0: 0xFF, 8: 1, signatureEnd: 0x7F, majorAt: 3, minorAt: 1}
	if g.Legacy {
		b[minorAt] = 0
	}
	if g.Server {
		b[asServerAt] = 1
	}
	copy(b[mechanismAt:asServerAt], g.Mechanism)
	return append(dst, b[:]...)
}

// ParseGreeting parses as much of a greeting as has arrived, and reports
// whether it is whole. It fails at the first byte that rules out ZMTP 3, since
// other protocols may never send 64.
func ParseGreeting(b []byte) (g Greeting, whole bool, err error) {
	switch {
	case len(b) > 0 && b[0] != 0xFF:
		return g, false, fmt.Errorf("not a ZMTP 3 greeting: it starts with %+q", b[:min(len(b), 16)])
	case len(b) > signatureEnd && b[signatureEnd]&1 == 0:
		return g, false, errors.New("the greeting is of ZMTP 1.0, which is too old")
	case len(b) > majorAt && b[majorAt] < 3:
		return g, false, errors.New("the greeting is of ZMTP 2.0, which has no security")
	case len(b) < GreetingSize:
		return g, false, nil
	}
	return Greeting{
		Mechanism: string(bytes.TrimRight(b[mechanismAt:asServerAt], "\x00")),
		Legacy:    b[majorAt] == 3 && b[minorAt] == 0,
		Server:    b[asServerAt] == 1,
	}, true, nil
}
