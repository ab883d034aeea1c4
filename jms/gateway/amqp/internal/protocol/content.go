package protocol

import (
	"encoding/binary"
	"slices"
)

const (
	classBasic = 60
	// contentStart is the size of a content header's class, weight and body size.
	contentStart = 12
	// ContentOverhead is the size of a header frame without its properties. The properties
	// cannot be split over several frames.
	ContentOverhead = FrameOverhead + contentStart
)

// ParseContentHeader reads the payload of a header frame. properties is the part of it
// that has the flags and the list, and is not checked. Errors are of the type *Error.
func ParseContentHeader(payload []byte) (bodySize uint64, properties []byte, _ error) {
	if len(payload) < contentStart+2 {
		return 0, nil, FrameError.Errorf("a content header of %d bytes is too short", len(payload))
	}
	if class := binary.BigEndian.Uint16(payload); class != classBasic {
		return 0, nil, UnexpectedFrame.Errorf("expected content header for class %d, got one for class %d instead", classBasic, class)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[contentStart:], nil
}

// AppendContent appends a header frame, and the body in frames of up to frameMax bytes.
// A frameMax of 0 is no limit.
func AppendContent(dst []byte, channel uint16, properties, body []byte, frameMax int) []byte {
	part := max(len(body), 1)
	if frameMax > 0 {
		part = max(frameMax-FrameOverhead, 1)
	}
	dst = slices.Grow(dst, ContentOverhead+len(properties)+len(body)+(len(body)+part-1)/part*FrameOverhead)
	dst = append(appendStart(dst, FrameHeader, channel, contentStart+len(properties)), 0, classBasic, 0, 0)
	dst = binary.BigEndian.AppendUint64(dst, uint64(len(body)))
	dst = append(append(dst, properties...), frameEnd)
	for len(body) > 0 {
		n := min(len(body), part)
		dst = append(append(appendStart(dst, FrameBody, channel, n), body[:n]...), frameEnd)
		body = body[n:]
	}
	return dst
}

// Flags say which properties a message has.
type Flags uint16

// The flags, in the order of the properties.
const (
	HasContentType Flags = 1 << (15 - iota)
	HasContentEncoding
	HasHeaders
	HasDeliveryMode
	HasPriority
	HasCorrelationID
	HasReplyTo
	HasExpiration
	HasMessageID
	HasTimestamp
	HasType
	HasUserID
	HasAppID
	HasClusterID
)

// Properties are the content properties of the class basic. Only those in Flags are sent.
type Properties struct {
	Flags                                         Flags
	ContentType, ContentEncoding                  string
	Headers                                       Value // a table
	DeliveryMode, Priority                        uint8
	CorrelationID, ReplyTo, Expiration, MessageID string
	Timestamp                                     uint64
	Type, UserID, AppID, ClusterID                string
}

// Parse sets p from the flags and the list of a content header. It allocates nothing:
// p's strings are parts of data. Errors are of the type *Error.
func (p *Properties) Parse(data string) error {
	in := scanner{rest: data}
	const unused = HasClusterID - 1 // RabbitMQ ignores these too
	*p = Properties{Flags: Flags(in.number(2)) &^ unused}
	text := func(flag Flags) string {
		if p.Flags&flag == 0 {
			return ""
		}
		return in.prefixed(1)
	}
	number := func(flag Flags, size uint64) uint64 {
		if p.Flags&flag == 0 {
			return 0
		}
		return in.number(size)
	}
	p.ContentType, p.ContentEncoding = text(HasContentType), text(HasContentEncoding)
	if p.Flags&HasHeaders != 0 {
		p.Headers = Value{KindTable, in.prefixed(4)}
	}
	p.DeliveryMode, p.Priority = uint8(number(HasDeliveryMode, 1)), uint8(number(HasPriority, 1))
	p.CorrelationID, p.ReplyTo, p.Expiration, p.MessageID = text(HasCorrelationID), text(HasReplyTo), text(HasExpiration), text(HasMessageID)
	p.Timestamp = number(HasTimestamp, 8)
	p.Type, p.UserID, p.AppID, p.ClusterID = text(HasType), text(HasUserID), text(HasAppID), text(HasClusterID)
	var err error
	switch {
	case in.short:
		err = errShort
	case in.rest != "":
		err = errTrailing
	default:
		err = p.Headers.check()
	}
	if err != nil {
		return FrameError.Errorf("cannot decode a content header: %v", err)
	}
	return nil
}

// Append appends the flags and the list.
func (p *Properties) Append(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(p.Flags))
	text := func(flag Flags, s string) {
		if p.Flags&flag != 0 {
			dst = appendShort(dst, s)
		}
	}
	text(HasContentType, p.ContentType)
	text(HasContentEncoding, p.ContentEncoding)
	if p.Flags&HasHeaders != 0 {
		dst = appendLong(dst, p.Headers.data)
	}
	if p.Flags&HasDeliveryMode != 0 {
		dst = append(dst, p.DeliveryMode)
	}
	if p.Flags&HasPriority != 0 {
		dst = append(dst, p.Priority)
	}
	text(HasCorrelationID, p.CorrelationID)
	text(HasReplyTo, p.ReplyTo)
	text(HasExpiration, p.Expiration)
	text(HasMessageID, p.MessageID)
	if p.Flags&HasTimestamp != 0 {
		dst = binary.BigEndian.AppendUint64(dst, p.Timestamp)
	}
	text(HasType, p.Type)
	text(HasUserID, p.UserID)
	text(HasAppID, p.AppID)
	text(HasClusterID, p.ClusterID)
	return dst
}
