package protocol

import (
	"fmt"
	"iter"
)

// The limits of a table that is read, with all that is nested in it.
const (
	// MaxDepth is how deep tables and arrays may lie in one another.
	MaxDepth = 128
	// MaxValues is how many values they may have in all.
	MaxValues = 1 << 16
)

// A Table has its fields in order, and keeps those that repeat a name.
type Table []Field

// A Field is an entry of a Table.
type Field struct {
	Name  string
	Value Value
}

// Get returns the value of the first field with a name.
func (t Table) Get(name string) (Value, bool) {
	for _, f := range t {
		if f.Name == name {
			return f.Value, true
		}
	}
	return Value{}, false
}

func (t Table) appendFields(dst []byte) []byte {
	for _, f := range t {
		dst = f.Value.appendTo(appendShort(dst, f.Name))
	}
	return dst
}

// TableValue returns t as a value.
func TableValue(t Table) Value { return Value{KindTable, string(t.appendFields(nil))} }

// ParseFields reads a table that lacks the length in front, as in AMQPLAIN's response.
func ParseFields(data string) (Table, error) {
	v := Value{KindTable, data}
	if err := v.check(); err != nil {
		return nil, err
	}
	t, _ := v.AsTable() // it is one
	return t, nil
}

// Array returns an array of values.
func Array(values ...Value) Value {
	var data []byte
	for _, v := range values {
		data = v.appendTo(data)
	}
	return Value{KindArray, string(data)}
}

// AsTable returns the fields of a table.
func (v Value) AsTable() (Table, bool) {
	if v.kind != KindTable {
		return nil, false
	}
	var t Table
	for f := range v.Fields() {
		t = append(t, f)
	}
	return t, true
}

// Fields yields the fields of a table, or the elements of an array with no names, and
// allocates nothing.
func (v Value) Fields() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for rest := v.data; v.nests() && rest != ""; {
			f, after, err := cutField(rest, v.kind == KindTable)
			if err != nil || !yield(f) {
				return
			}
			rest = after
		}
	}
}

func (v Value) nests() bool { return v.kind == KindTable || v.kind == KindArray }

// check reads all of a table, once, so that nothing that reads it later can fail.
func (v Value) check() error {
	_, err := v.count(1, 0)
	return err
}

// count returns n plus the number of values in v, which is nested at the given depth.
func (v Value) count(depth, n int) (int, error) {
	if depth > MaxDepth {
		return 0, fmt.Errorf("its tables and arrays are nested more than %d deep", MaxDepth)
	}
	for rest := v.data; rest != ""; {
		f, after, err := cutField(rest, v.kind == KindTable)
		n++
		if err == nil && f.Value.nests() {
			n, err = f.Value.count(depth+1, n)
		}
		if err != nil {
			return 0, err
		}
		if n > MaxValues {
			return 0, fmt.Errorf("a table has more than %d values", MaxValues)
		}
		rest = after
	}
	return n, nil
}

// cutField returns the first field in data. It does not look inside a nested table or array.
func cutField(data string, named bool) (f Field, rest string, _ error) {
	in := scanner{rest: data}
	if named {
		f.Name = in.prefixed(1)
	}
	kind := byte(in.number(1))
	switch size := kinds[kind].size; {
	case in.short:
	case kinds[kind].name == "":
		return f, "", fmt.Errorf("the field %.40q has the unknown type %q", f.Name, kind)
	case size == variable:
		f.Value = Value{kind, in.prefixed(4)}
	case kind != KindVoid:
		f.Value = Value{kind, in.take(uint64(size))}
	}
	if in.short {
		return f, "", errShort
	}
	return f, in.rest, nil
}

// A scanner cuts a string into parts that share its memory.
type scanner struct {
	rest  string
	short bool // something was asked for that is not there
}

func (s *scanner) take(n uint64) string {
	if n > uint64(len(s.rest)) {
		s.rest, s.short = "", true
		return ""
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func (s *scanner) number(size uint64) uint64 { return bigEndian(s.take(size)) }

// prefixed returns a string whose length comes first, in size bytes.
func (s *scanner) prefixed(size uint64) string { return s.take(s.number(size)) }

func bigEndian(data string) (n uint64) {
	for i := range len(data) {
		n = n<<8 | uint64(data[i])
	}
	return n
}
