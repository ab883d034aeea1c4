package codec

// Consecutive envelopes usually have the same keys, and mostly the same values. So a
// decoder keeps a memo of the last head that it read. (The head is everything before the
// body.) The decoder compares the next head with the memo in a few long runs of bytes, and
// decodes only the values that it has seen vary, such as the id and the timestamp.
//
// Invariant: decoding with a memo gives exactly the result of decoding the head in full.
// The runs are bytes that have passed every check, and each varying value is read by the
// same function as in a full decode. BenchmarkUnmarshalInto measures this path.

import "bytes"

// Larger heads are not remembered.
const maxMemoSize, maxMemoEntries = 1 << 10, 64

// An entry locates one key and value of the header or the properties, by offsets in an
// envelope.
type entry struct {
	start, value, end int
	nameLen           int // the key ends with the name
	varies            bool
}

// A step is a run of bytes that must equal the memo's, followed by a value that varies.
type step struct {
	run      []byte
	header   []byte // the name of the value's header, or nil if it is a property's
	property int    // the index of that property
}

type memo struct {
	head    []byte // empty if nothing is remembered
	entries []entry
	steps   []step
	lastRun []byte

	message Message // what head decodes to
	nested  int
}

// recall decodes the head into m with the help of the memo, and reports whether it could.
// If it could not, m keeps its memory, but the values of its fields are undefined.
func (d *decoder) recall(m *Message) bool {
	properties := m.properties
	if len(d.memo.head) > 0 && d.replay(m) {
		return true
	}
	m.properties = properties
	return false
}

func (d *decoder) replay(m *Message) bool {
	o := &d.memo
	properties, data := m.properties, m.body.reusable()
	if n := len(o.message.properties); cap(properties) < n {
		properties = make([]property, n)
	} else {
		properties = properties[:n]
	}
	for i := range properties { // for so few, copy is slower
		properties[i] = o.message.properties[i]
	}
	*m = o.message
	m.properties, m.body.data = properties, data

	for i := range o.steps {
		s := &o.steps[i]
		if !d.skip(s.run) {
			return false
		}
		var err error
		switch string(s.header) {
		case "":
			err = d.propertyValue(&properties[s.property].value)
		case keyID: // this and the next vary in almost every message
			err = d.string(&m.ID)
		case keyTimestamp:
			err = d.time(&m.Timestamp)
		default:
			_, err = d.knownHeader(m, s.header)
		}
		if err != nil {
			return false
		}
	}
	d.nested = o.nested
	return d.skip(o.lastRun)
}

// noteEntry records the entry that has just been read, for remember.
func (d *decoder) noteEntry(start, value, nameLen int) {
	if len(d.entries) <= maxMemoEntries {
		d.entries = append(d.entries, entry{start: start, value: value, end: d.pos, nameLen: nameLen})
	}
}

// remember makes a memo of the head that has just been decoded into m.
func (d *decoder) remember(m *Message) {
	o, head, entries := &d.memo, d.data[:d.pos], d.entries
	if len(head) > maxMemoSize || len(entries) > maxMemoEntries || m.unknown.entries > 0 {
		return
	}
	for i := range min(len(entries), len(o.entries)) {
		e, old := &entries[i], &o.entries[i]
		if bytes.Equal(head[e.start:e.value], o.head[old.start:old.value]) {
			e.varies = old.varies || !bytes.Equal(head[e.value:e.end], o.head[old.value:old.end])
		}
	}
	o.head, o.entries, d.entries = append(o.head[:0], head...), entries, o.entries

	o.steps = o.steps[:0]
	from, headers := 0, len(entries)-len(m.properties)
	for i, e := range entries {
		if !e.varies {
			continue
		}
		s := step{run: o.head[from:e.value]}
		if name := o.head[e.value-e.nameLen : e.value]; i < headers {
			s.header = name
		} else {
			s.property, _ = m.find(string(name))
		}
		o.steps, from = append(o.steps, s), e.end
	}
	o.lastRun = o.head[from:]

	properties := o.message.properties[:0]
	o.message, o.nested = *m, d.nested
	properties = append(properties, m.properties...)
	o.message.properties, o.message.body = properties, body{kind: m.body.kind}
}
