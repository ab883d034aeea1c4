package schema

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Group names a group of messages in keys and records: by the length of its name
// and then the name or, if that is long, its hash. So no Group starts with another.
// The empty Group is none.
type Group string

const (
	maxGroupName = 64
	hashedGroup  = 0xff // in place of the length
)

// GroupNamed returns the Group for a message's JMSXGroupID.
func GroupNamed(name string) Group {
	switch {
	case name == "":
		return ""
	case len(name) > maxGroupName:
		hash := sha256.Sum256([]byte(name))
		return Group(append([]byte{hashedGroup}, hash[:]...))
	}
	return Group(string(rune(len(name))) + name)
}

// AppendKey appends the key of g's Members in a queue.
func (g Group) AppendKey(dst []byte, queue uint64) []byte {
	return append(GroupKeys.AppendKey(dst, queue), g...)
}

// AppendPageKey appends the key of one of g's full pages.
func (g Group) AppendPageKey(dst []byte, queue, page uint64) []byte {
	return binary.BigEndian.AppendUint64(g.AppendKey(dst, queue), page)
}

// PageSize is how many members of a group are listed together.
const PageSize = 32

// Members lists the messages of a group. They are numbered from zero, as they join.
type Members struct {
	// Those in [Head, Tail) are left. If Unmoved is set, the first lies where its Member
	// says, and Head may be too low: later ones of its page may have been first, and gone.
	Head, Tail uint64
	Unmoved    bool
	// Last is the page that has the last member. The others have keys of their own.
	Last Page
}

// A Page lists the members whose numbers start at a multiple of PageSize.
type Page []Member

// A Member says where a message was put when it joined its group.
type Member uint64

const (
	memberAside   = 1 << 0
	memberExpires = 1 << 1
	memberGap     = 1 << 63
	// These are shifts. The band's low four bits come before the number, and its high four after.
	memberBand, memberSeq, memberHighBand = 2, 6, memberSeq + seqBits
)

// NewMember returns the Member for a position, which is that of an Aside if aside is set.
func NewMember(p Position, aside, expires bool) Member {
	band := uint64(p.Band())
	m := Member(band>>4<<memberHighBand | p.Seq()<<memberSeq | band&0xf<<memberBand)
	if aside {
		m |= memberAside
	}
	if expires {
		m |= memberExpires
	}
	return m
}

// NewGap returns what stands at each end of a run of members that were dropped while they waited.
func NewGap(length uint64) Member { return Member(memberGap | length<<memberSeq) }

// Gap returns the length that NewGap was given, or zero if m is a message.
func (m Member) Gap() uint64 {
	if m&memberGap == 0 {
		return 0
	}
	return uint64(m>>memberSeq) & MaxPlace
}

// Position returns the message's position.
func (m Member) Position() Position {
	return Place(int(m>>memberHighBand&0xf<<4|m>>memberBand&0xf), uint64(m>>memberSeq)&MaxPlace)
}

// Aside reports whether the message lies outside its band.
func (m Member) Aside() bool { return m&memberAside != 0 }

// Expires reports whether the message has a time to live.
func (m Member) Expires() bool { return m&memberExpires != 0 }

// Append appends the encoding of p: how much each member exceeds the one before.
func (p Page) Append(dst []byte) []byte {
	var last Member
	for _, m := range p {
		dst, last = binary.AppendUvarint(dst, uint64(m-last)), m
	}
	return dst
}

// Decode reads a page of so many members into p.
func (p *Page) Decode(data []byte, count int) error {
	d, last := decoder{rest: data}, Member(0)
	*p = make(Page, count)
	for i := range *p {
		last += Member(d.number())
		(*p)[i] = last
	}
	return d.err
}

// Append appends the encoding of m.
func (m *Members) Append(dst []byte) []byte {
	return m.Last.Append(AppendNumbers(dst, m.Head, m.Tail, oneIf(m.Unmoved)))
}

// Decode reads data into m.
func (m *Members) Decode(data []byte) error {
	d := decoder{rest: data}
	*m = Members{Head: d.number(), Tail: d.number(), Unmoved: d.number() != 0}
	if m.Head >= m.Tail {
		*m = Members{}
		return Damaged("a group has no members")
	}
	return m.Last.Decode(d.rest, int((m.Tail-1)%PageSize)+1)
}

// An Aside is a message that waits in its group outside its band.
type Aside struct {
	Record
	// Due is set if it was sent with a delay.
	Due wire.Millis
}

// Append appends the encoding of a.
func (a *Aside) Append(dst []byte) []byte { return a.Record.Append(AppendNumbers(dst, uint64(a.Due))) }

// Decode reads data into a, which keeps no part of it.
func (a *Aside) Decode(data []byte) error {
	d := decoder{rest: data}
	a.Due = wire.Millis(d.number())
	return a.Record.Decode(d.rest)
}
