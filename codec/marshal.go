package codec

import (
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// envelopeLen is the length of [version, header, properties, kind, body].
const envelopeLen = 5

// Marshal returns m's envelope. Equal messages give equal bytes. It refuses
// any message that [Unmarshal] would refuse.
func Marshal(m *Message) ([]byte, error) {
	if m == nil {
		return nil, errNilMessage
	}
	data, err := Append(make([]byte, 0, m.sizeHint()), m)
	if err != nil {
		return nil, err
	}
	return data, nil
}

// Append is like [Marshal], but appends to dst, and does not allocate if dst
// has room. With an error it returns dst at its old length.
func Append(dst []byte, m *Message) ([]byte, error) {
	dst, _, err := AppendHead(dst, m)
	if err != nil {
		return dst, err
	}
	return AppendTail(dst, m), nil
}

// AppendHead is like [Append], and makes all the same checks, but leaves out the contents
// of the body and returns their size. [AppendTail] appends those contents. Together they
// let a caller learn an envelope's size, make room for it, and copy a large body only once.
func AppendHead(dst []byte, m *Message) (head []byte, tailSize int, err error) {
	if m == nil {
		return dst, 0, errNilMessage
	}
	w := writer{out: dst}
	values, err := w.headerAndProperties(m)
	if err != nil {
		return dst, 0, err
	}
	if values+int(m.body.nested) > maxValues {
		return dst, 0, errValues
	}
	switch b := &m.body; b.kind {
	case KindBytes:
		tailSize, err = len(b.data), checkLength(len(b.data))
		head = appendHead(appendWord(w.out, "bytes"), msgpcode.Bin8, uint64(tailSize))
	case KindText:
		tailSize, err = len(b.text), checkString(b.text)
		head = appendStringHead(appendWord(w.out, "text"), tailSize)
	case KindNone:
		head = append(appendWord(w.out, "none"), codeNil)
	default:
		tailSize, err = len(b.data), b.err
		head = appendWord(w.out, kindNames[b.kind])
	}
	if err != nil {
		return dst, 0, at("body", err)
	}
	return head, tailSize, nil
}

// AppendTail appends what [AppendHead] left out of m's envelope.
func AppendTail(dst []byte, m *Message) []byte {
	if m.body.kind == KindText {
		return append(dst, m.body.text...)
	}
	return append(dst, m.body.data...)
}

// sizeHint estimates the size of m's envelope. For all but unusual messages the estimate is
// enough for Marshal to allocate only once.
func (m *Message) sizeHint() int {
	n := 160 + len(m.ID) + len(m.Destination) + len(m.ReplyTo) + len(m.CorrelationID) + len(m.Type) +
		len(m.RoutingKey) + len(m.Error) + len(m.DeadReason) + len(m.DeadOrigin) +
		len(m.unknown.encoded) + len(m.body.text) + len(m.body.data)
	for i := range m.properties {
		p := &m.properties[i]
		n += 12 + len(p.name) + len(p.value.data)
	}
	return n
}

// headerAndProperties writes everything that precedes the body's kind. It returns the
// number of values in the envelope, not counting those inside the body.
func (w *writer) headerAndProperties(m *Message) (values int, err error) {
	w.out = append(w.out, codeSmallArray|envelopeLen, version)
	entries := w.header(m)
	if w.err != nil {
		return 0, at("header", w.err)
	}
	w.out = appendMapHead(w.out, len(m.properties))
	for i := range m.properties {
		p := &m.properties[i]
		w.string(p.name)
		switch v := &p.value; v.typ {
		case TypeString:
			w.string(v.data)
		case TypeInt:
			w.int(int64(v.bits))
		default:
			w.check(checkProperty(v.typ))
			w.value(v)
		}
		if w.err != nil {
			return 0, atProperty(p.name, w.err)
		}
	}
	return 1 + envelopeLen + 2*entries + int(m.unknown.nested) + 2*len(m.properties), nil
}
