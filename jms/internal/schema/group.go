package schema

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Group names a message group in keys and records. It is the length of the group's name
// followed by the name or, for a long name, hashedGroup followed by the name's hash. So no
// Group is a prefix of another. The empty Group means no group.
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

// AppendKey appends the key of g's GroupList in a queue.
func (g Group) AppendKey(dst []byte, queue uint64) []byte {
	return append(GroupKeys.AppendKey(dst, queue), g...)
}

// AppendPageKey appends the key of one of g's full pages.
func (g Group) AppendPageKey(dst []byte, queue, page uint64) []byte {
	return binary.BigEndian.AppendUint64(g.AppendKey(dst, queue), page)
}

// PageSize is how many entries of a group's list are stored together.
const PageSize = 32

// A GroupList lists the messages of a message group. Its entries are numbered from zero, in the
// order in which the messages joined.
type GroupList struct {
	// The entries in [Head, Tail) remain. If Unmoved is set, the first message still lies where
	// its entry says, and Head may be too low: later messages of the same page may have become
	// the first, and gone.
	Head, Tail uint64
	Unmoved    bool
	// Last is the page that has the last entry. Each earlier page has a key of its own.
	Last Page
}

// A Page is up to PageSize entries of a GroupList. The number of its first entry is a multiple
// of PageSize.
type Page []GroupEntry

// A GroupEntry says where a message was put when it joined its group.
type GroupEntry uint64

const (
	entryAside   = 1 << 0
	entryExpires = 1 << 1
	entryGap     = 1 << 63
	// These are shifts. The band's low four bits lie below the sequence number, and its high
	// four bits above.
	entryBand, entrySeq, entryHighBand = 2, 6, entrySeq + seqBits
)

// NewGroupEntry returns the GroupEntry for a position. aside says that the message is stored as
// an Aside, and expires that it has a time to live.
func NewGroupEntry(p Position, aside, expires bool) GroupEntry {
	band := uint64(p.Band())
	m := GroupEntry(band>>4<<entryHighBand | p.Seq()<<entrySeq | band&0xf<<entryBand)
	if aside {
		m |= entryAside
	}
	if expires {
		m |= entryExpires
	}
	return m
}

// NewGap returns the entry that stands at each end of a gap, which is a run of messages that
// were removed while they waited.
func NewGap(length uint64) GroupEntry { return GroupEntry(entryGap | length<<entrySeq) }

// Gap returns the length that NewGap was given, or zero if m is a message.
func (m GroupEntry) Gap() uint64 {
	if m&entryGap == 0 {
		return 0
	}
	return uint64(m>>entrySeq) & MaxPlace
}

// Position returns the message's position.
func (m GroupEntry) Position() Position {
	return Place(int(m>>entryHighBand&0xf<<4|m>>entryBand&0xf), uint64(m>>entrySeq)&MaxPlace)
}

// Aside reports whether the message lies outside its band.
func (m GroupEntry) Aside() bool { return m&entryAside != 0 }

// Expires reports whether the message has a time to live.
func (m GroupEntry) Expires() bool { return m&entryExpires != 0 }

// Append appends the encoding of p: the difference between each entry and the one before.
func (p Page) Append(dst []byte) []byte {
	var last GroupEntry
	for _, m := range p {
		dst, last = binary.AppendUvarint(dst, uint64(m-last)), m
	}
	return dst
}

// Decode reads a page of count entries into p.
func (p *Page) Decode(data []byte, count int) error {
	d, last := decoder{rest: data}, GroupEntry(0)
	*p = make(Page, count)
	for i := range *p {
		last += GroupEntry(d.number())
		(*p)[i] = last
	}
	return d.err
}

// Append appends the encoding of m.
func (m *GroupList) Append(dst []byte) []byte {
	return m.Last.Append(AppendNumbers(dst, m.Head, m.Tail, oneIf(m.Unmoved)))
}

// Decode reads data into m.
func (m *GroupList) Decode(data []byte) error {
	d := decoder{rest: data}
	*m = GroupList{Head: d.number(), Tail: d.number(), Unmoved: d.number() != 0}
	if m.Head >= m.Tail {
		*m = GroupList{}
		return Damaged("the list of a message group is empty")
	}
	return m.Last.Decode(d.rest, int((m.Tail-1)%PageSize)+1)
}

// An Aside is a message that waits for its message group outside its band.
type Aside struct {
	Record
	// Due is set if the message was sent with a delay.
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
