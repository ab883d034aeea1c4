package zmtp

import (
	"encoding/binary"
	"errors"
	"strings"
	"time"
)

// The names of commands.
const (
	Ready     = "READY"
	Error     = "ERROR"
	Subscribe = "SUBSCRIBE"
	Cancel    = "CANCEL"
	Ping      = "PING"
	Pong      = "PONG"
)

// MaxCommandSize bounds the body of a command. It is separate from the limit on messages, so
// that a small limit does not break the handshake.
const MaxCommandSize = 64 << 10

// AppendCommand appends a command frame whose data is the parts, joined.
func AppendCommand(dst []byte, name string, parts ...[]byte) []byte {
	size := 1 + len(name)
	for _, p := range parts {
		size += len(p)
	}
	dst = AppendShort(AppendHeader(dst, Command, size), name)
	for _, p := range parts {
		dst = append(dst, p...)
	}
	return dst
}

// ParseCommand splits the body of a command frame.
func ParseCommand(body []byte) (name, data []byte, err error) {
	name, data, ok := CutShort(body)
	if !ok {
		return nil, nil, errors.New("a command is shorter than its name")
	}
	return name, data, nil
}

// AppendShort appends s, of at most 255 bytes, behind its length.
func AppendShort(dst []byte, s string) []byte {
	return append(append(dst, byte(len(s))), s...)
}

// CutShort undoes AppendShort.
func CutShort(b []byte) (s, rest []byte, ok bool) {
	if len(b) == 0 || len(b) <= int(b[0]) {
		return nil, nil, false
	}
	end := 1 + int(b[0])
	return b[1:end], b[end:], true
}

// ParseError returns the reason that an ERROR command gives, if it gives one.
func ParseError(data []byte) string {
	reason, _, _ := CutShort(data)
	return string(reason)
}

// The first byte of a subscription in message form, as ZMTP 3.0 sends it and
// as XPUB and XSUB applications see it.
const (
	CancelByte    = 0
	SubscribeByte = 1
)

// AppendSubscription appends a subscription to prefix, or its cancellation: as
// a message if legacy, else as a command.
func AppendSubscription(dst []byte, prefix string, subscribe, legacy bool) []byte {
	name, first := Cancel, byte(CancelByte)
	if subscribe {
		name, first = Subscribe, SubscribeByte
	}
	if legacy {
		return append(append(AppendHeader(dst, 0, 1+len(prefix)), first), prefix...)
	}
	return AppendCommand(dst, name, []byte(prefix))
}

// ParseSubscription reads frames as a subscription in message form.
func ParseSubscription(frames [][]byte) (prefix []byte, subscribe, ok bool) {
	if len(frames) != 1 || len(frames[0]) == 0 || frames[0][0] > SubscribeByte {
		return nil, false, false
	}
	return frames[0][1:], frames[0][0] == SubscribeByte, true
}

const (
	ttlUnit = 100 * time.Millisecond
	// libzmq turns a TTL into milliseconds in 16 bits, so more would wrap.
	maxTTL         = 655
	maxPingContext = 16
)

// AppendPing appends a PING that lets the peer hang up after ttl of silence. A ttl too long to
// send is left out, since a shorter ttl would make the peer hang up too early.
func AppendPing(dst []byte, ttl time.Duration) []byte {
	units := (ttl + ttlUnit - 1) / ttlUnit
	if units > maxTTL {
		units = 0
	}
	return AppendCommand(dst, Ping, []byte{byte(units >> 8), byte(units)})
}

// ParsePing returns a PING's time to live, and the context for its PONG.
func ParsePing(data []byte) (ttl time.Duration, context []byte, err error) {
	if len(data) < 2 {
		return 0, nil, errors.New("a PING has no time to live")
	}
	return time.Duration(binary.BigEndian.Uint16(data)) * ttlUnit, data[2:min(len(data), 2+maxPingContext)], nil
}

// Metadata is what a handshake tells of a socket. Other properties are skipped.
type Metadata struct {
	SocketType string
	Identity   string
	// Hello is Skein's own property, which other libraries skip. It may be empty.
	Hello string
}

// MaxIdentitySize bounds Metadata.Identity.
const MaxIdentitySize = 255

// Append appends the encoded properties. As in libzmq, the types that a ROUTER
// can address state their identity even when it is empty, and no others do.
func (m Metadata) Append(dst []byte) []byte {
	dst = appendProperty(dst, "Socket-Type", m.SocketType)
	if m.SocketType == "REQ" || m.SocketType == "DEALER" || m.SocketType == "ROUTER" {
		dst = appendProperty(dst, "Identity", m.Identity)
	}
	if m.Hello != "" {
		dst = appendProperty(dst, "X-Skein-Hello", m.Hello)
	}
	return dst
}

func appendProperty(dst []byte, name, value string) []byte {
	return append(binary.BigEndian.AppendUint32(AppendShort(dst, name), uint32(len(value))), value...)
}

// ParseMetadata parses the properties that fill b.
func ParseMetadata(b []byte) (m Metadata, err error) {
	for len(b) > 0 {
		name, rest, ok := CutShort(b)
		if !ok || len(rest) < 4 || uint64(binary.BigEndian.Uint32(rest)) > uint64(len(rest)-4) {
			return Metadata{}, errors.New("a handshake property is cut short")
		}
		end := 4 + int(binary.BigEndian.Uint32(rest))
		switch value := rest[4:end]; strings.ToLower(string(name)) {
		case "socket-type":
			m.SocketType = string(value)
		case "identity":
			m.Identity = string(value)
		case "x-skein-hello":
			m.Hello = string(value)
		}
		b = rest[end:]
	}
	switch {
	case m.SocketType == "":
		return Metadata{}, errors.New("the handshake names no socket type")
	case len(m.Identity) > MaxIdentitySize:
		return Metadata{}, errors.New("the identity is longer than 255 bytes")
	}
	return m, nil
}
