package protocol

import (
	"encoding/binary"
	"errors"
)

// MaxShort is the most bytes that a short string holds. A longer string is cut to this length
// when it is written, so that the peer can still read what follows.
const MaxShort = 255

// A Method is a pointer to one of the structs in methods.go.
type Method interface {
	ID() (class, method uint16)
	// Name is the specification's, such as "queue.declare".
	Name() string
	fields(*coder)
}

// ParseMethod reads the payload of a method frame, and keeps no part of it. Its errors
// are of the type *Error.
func ParseMethod(payload []byte) (Method, error) {
	if len(payload) < 4 {
		return nil, FrameError.Errorf("a method frame of %d bytes names no method", len(payload))
	}
	class, id := binary.BigEndian.Uint16(payload), binary.BigEndian.Uint16(payload[2:])
	m := newMethod(class, id)
	if m == nil {
		return nil, NotImplemented.Errorf("unknown method %d of class %d", id, class)
	}
	c := coder{reading: true, data: payload}
	c.method(m)
	if c.err == nil && len(c.data) > 0 {
		c.err = errTrailing
	}
	if c.err != nil {
		return nil, FrameError.Errorf("cannot decode %s: %v", m.Name(), c.err)
	}
	return m, nil
}

// AppendMethod appends a whole frame. It does not make m escape to the heap.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	c := coder{data: appendStart(dst, FrameMethod, channel, 0)}
	start := len(c.data)
	c.method(m)
	binary.BigEndian.PutUint32(c.data[start-4:], uint32(len(c.data)-start))
	return append(c.data, frameEnd)
}

var (
	errShort    = errors.New("it ends too soon")
	errTrailing = errors.New("it has bytes after its last field")
)

// A coder either reads fields or writes them, so that each method lists its fields only once.
type coder struct {
	reading bool
	data    []byte // what is left to read, or what has been written
	err     error
}

// take returns the next n bytes, or nil if there are fewer.
func (c *coder) take(n uint64) []byte {
	if c.err == nil && n > uint64(len(c.data)) {
		c.err = errShort
	}
	if c.err != nil {
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *coder) number(size uint64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *coder) id(class, method uint16) {
	c.short(&class)
	c.short(&method)
}

func (c *coder) octet(p *uint8) {
	if c.reading {
		*p = uint8(c.number(1))
	} else {
		c.data = append(c.data, *p)
	}
}

func (c *coder) short(p *uint16) {
	if c.reading {
		*p = uint16(c.number(2))
	} else {
		c.data = binary.BigEndian.AppendUint16(c.data, *p)
	}
}

func (c *coder) long(p *uint32) {
	if c.reading {
		*p = uint32(c.number(4))
	} else {
		c.data = binary.BigEndian.AppendUint32(c.data, *p)
	}
}

func (c *coder) longlong(p *uint64) {
	if c.reading {
		*p = c.number(8)
	} else {
		c.data = binary.BigEndian.AppendUint64(c.data, *p)
	}
}

// bits packs up to eight fields in one octet.
func (c *coder) bits(fields ...*bool) {
	if c.reading {
		packed := c.number(1)
		for i, p := range fields {
			*p = packed&(1<<i) != 0
		}
		return
	}
	var packed uint8
	for i, p := range fields {
		if *p {
			packed |= 1 << i
		}
	}
	c.data = append(c.data, packed)
}

func (c *coder) shortstr(p *string) {
	if c.reading {
		*p = string(c.take(c.number(1)))
	} else {
		c.data = appendShort(c.data, *p)
	}
}

func (c *coder) longstr(p *string) {
	if c.reading {
		*p = string(c.take(c.number(4)))
	} else {
		c.data = appendLong(c.data, *p)
	}
}

func (c *coder) table(p *Table) {
	if !c.reading {
		start := len(c.data) + 4
		c.data = p.appendFields(append(c.data, 0, 0, 0, 0))
		binary.BigEndian.PutUint32(c.data[start-4:], uint32(len(c.data)-start))
		return
	}
	v := Value{KindTable, string(c.take(c.number(4)))}
	if c.err == nil {
		c.err = v.check()
	}
	if c.err == nil {
		*p, _ = v.AsTable()
	}
}

func appendShort(dst []byte, s string) []byte {
	s = s[:min(len(s), MaxShort)]
	return append(append(dst, byte(len(s))), s...)
}

func appendLong(dst []byte, s string) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
}
