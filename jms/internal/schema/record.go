package schema

import (
	"math"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Record is a queue's entry for one message. The envelope, here called the body, is stored
// under a key of its own, and is written only once. A message is moved by writing a new Record
// that refers to the same body. Exactly one Record refers to each body.
type Record struct {
	// Arrived is when the message's wait in this queue began. A retry keeps it.
	Arrived, Expires wire.Millis
	// Deliveries counts the deliveries before the record was last moved. Redelivered says that
	// there may have been one more, which was not counted.
	Deliveries  int
	Redelivered bool

	// Body names the envelope, which has Size bytes. In a record of format 1,
	// Inline is set instead: the envelope is the end of the record's own value.
	Body   BodyID
	Size   int
	Inline bool
	// HeadSize is how much of Size is not the message's own body, or zero if that has not been
	// measured.
	HeadSize int

	// DeadLetterReason and Cause are set while the message waits for room in its dead-letter
	// queue.
	DeadLetterReason string
	Cause            Cause
	// Origin names the queue to which a redrive returns a dead letter. The envelope's
	// DeadOrigin cannot be trusted for that, since any sender may write one.
	Origin string
	// Amendment, if set, changes the envelope's headers whenever the envelope is read.
	Amendment *Amendment

	// Group is set if the message has joined a message group, and GroupIndex is then the number
	// of its entry in the GroupList. Behind says that the message joined behind another, and
	// has not moved since. Only the GroupList can tell whether such a message is still waiting.
	Group      Group
	GroupIndex uint64
	Behind     bool
	// OutOfPlace says that the message has been moved behind later messages because of its
	// group.
	OutOfPlace bool
}

// A BodyID is the queue where a body was first stored, and its number there.
type BodyID struct{ Queue, Seq uint64 }

// A record starts with recordMarker, followed by these flags. A record of format 1 starts
// instead with its time of arrival, which is never zero.
const (
	recordMarker = 0

	flagRedelivered = 1 << 0
	flagTexts       = 1 << 1 // DeadLetterReason and Origin follow
	flagAmended     = 1 << 2
	flagGrouped     = 1 << 3
	flagOutOfPlace  = 1 << 4
	flagBehind      = 1 << 5
	flagRouted      = 1 << 6
	flagOneKey      = 1 << 7
	causeShift      = 8 // two bits
	flagMeasured    = 1 << 10
)

// Append appends the encoding of r, which must not be Inline.
func (r *Record) Append(dst []byte) []byte {
	flags := uint64(r.Cause) << causeShift
	if r.Redelivered {
		flags |= flagRedelivered
	}
	if r.DeadLetterReason != "" || r.Origin != "" {
		flags |= flagTexts
	}
	if r.Amendment != nil {
		flags |= r.Amendment.flags()
	}
	if r.Group != "" {
		flags |= flagGrouped
	}
	if r.Behind {
		flags |= flagBehind
	}
	if r.OutOfPlace {
		flags |= flagOutOfPlace
	}
	if r.HeadSize != 0 {
		flags |= flagMeasured
	}
	dst = AppendNumbers(dst, recordMarker, flags, uint64(r.Arrived), uint64(r.Expires), uint64(r.Deliveries), r.Body.Queue, r.Body.Seq, uint64(r.Size))
	if flags&flagTexts != 0 {
		dst = appendText(appendText(dst, r.DeadLetterReason), r.Origin)
	}
	if a := r.Amendment; a != nil {
		dst = appendText(appendText(dst, a.DeadReason), a.DeadOrigin)
	}
	if r.Group != "" {
		dst = AppendNumbers(appendText(dst, string(r.Group)), r.GroupIndex)
	}
	if flags&flagRouted != 0 {
		route := &r.Amendment.Route
		dst = appendText(appendText(appendText(dst, route.Destination), route.Key), route.Deaths)
	}
	if r.HeadSize != 0 {
		dst = AppendNumbers(dst, uint64(r.HeadSize))
	}
	return dst
}

// Decode reads a record of either format into r, which keeps no part of data.
func (r *Record) Decode(data []byte) error {
	d := decoder{rest: data}
	first := d.number()
	if first != recordMarker {
		return r.decodeFormat1(wire.Millis(first), &d)
	}
	flags := d.number()
	*r = Record{Arrived: wire.Millis(d.number()), Expires: wire.Millis(d.number()), Deliveries: int(d.number())}
	r.Redelivered, r.Behind, r.OutOfPlace = flags&flagRedelivered != 0, flags&flagBehind != 0, flags&flagOutOfPlace != 0
	r.Cause = Cause(flags >> causeShift & 3)
	r.Body = BodyID{Queue: d.number(), Seq: d.number()}
	r.Size = int(min(d.number(), math.MaxInt32))
	if flags&flagTexts != 0 {
		r.DeadLetterReason = d.text(d.number())
		r.Origin = d.text(d.number())
	}
	if flags&flagAmended != 0 {
		r.Amendment = &Amendment{DeadReason: d.text(d.number()), DeadOrigin: d.text(d.number())}
	}
	if flags&flagGrouped != 0 {
		r.Group, r.GroupIndex = Group(d.text(d.number())), d.number()
		if r.Group == "" {
			return errCutShort
		}
	}
	if flags&flagRouted != 0 {
		route := Route{Destination: d.text(d.number()), Key: d.text(d.number()), Deaths: d.text(d.number()), OneKey: flags&flagOneKey != 0}
		if r.Amendment == nil || route.Destination == "" {
			return errCutShort
		}
		r.Amendment.Route = route
	}
	if flags&flagMeasured != 0 {
		r.HeadSize = int(min(d.number(), uint64(r.Size)))
	}
	return d.err
}

func (r *Record) decodeFormat1(arrived wire.Millis, d *decoder) error {
	*r = Record{Arrived: arrived, Expires: wire.Millis(d.number()), Deliveries: int(d.number()), Inline: true}
	reasonSize, originSize := d.number(), d.number()
	r.DeadLetterReason = d.text(reasonSize)
	r.Origin = d.text(originSize)
	r.Size = len(d.rest)
	return d.err
}
