package codec

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"
)

// A layout lists the entries of the map that a struct is written as.
type layout struct {
	fields []field        // in order of declaration
	byName map[string]int // index into fields
	// faulty says that a name is repeated or is not UTF-8, so that what is
	// written must be checked.
	faulty bool
}

type field struct {
	name      string
	key       []byte // the name, encoded
	index     []int
	typ       reflect.Type
	plan      *plan
	omitEmpty bool
	// embedded marks an embedded value that is written whole, under its type's
	// name. If that name is not exported, the field is sealed against reflection.
	embedded, sealed bool

	// These are zero unless the field is flat; see flat.go.
	kind     reflect.Kind
	offset   uintptr
	shortKey [16]byte  // key, padded
	keyEnds  [2]uint64 // ends(key)
}

func layoutOf(t reflect.Type) layout {
	all := fieldsOf(t, nil, nil)
	l := layout{byName: make(map[string]int)}
	for _, f := range all {
		// As in Go, a field hides deeper ones of its name. Two at one depth
		// both stay, and Object refuses the repeated key.
		hides := func(g field) bool { return g.name == f.name && len(g.index) < len(f.index) }
		if slices.ContainsFunc(all, hides) {
			continue
		}
		_, repeated := l.byName[f.name]
		l.faulty = l.faulty || repeated || !utf8.ValidString(f.name)
		l.byName[f.name] = len(l.fields)
		f.key = append(appendStringHead(nil, len(f.name)), f.name...)
		l.fields = append(l.fields, f)
	}
	return l
}

// fieldsOf lists the fields of struct t, found at index inside outer.
func fieldsOf(t reflect.Type, index []int, outer []reflect.Type) []field {
	if slices.Contains(outer, t) { // it embeds a pointer to itself
		return nil
	}
	outer = append(outer, t)
	var fields []field
	for f := range t.Fields() {
		tag := strings.Split(f.Tag.Get("msgpack"), ",")
		name, index := tag[0], slices.Concat(index, f.Index)
		if name == "-" {
			continue
		}
		inner := f.Type
		if inner.Kind() == reflect.Pointer {
			inner = inner.Elem()
		}
		var inherited []field
		flatten := f.Anonymous && name == "" && inner.Kind() == reflect.Struct
		if flatten {
			inherited = fieldsOf(inner, index, outer)
		}
		whole := f.Anonymous && isWrittenWhole(inner, inherited, outer[0])
		switch name = cmp.Or(name, f.Name); {
		case flatten && !whole:
			fields = append(fields, inherited...)
		case f.IsExported() || whole:
			fields = append(fields, field{
				name: name, index: index, typ: f.Type,
				omitEmpty: slices.Contains(tag[1:], "omitempty"), embedded: whole, sealed: !f.IsExported(),
			})
		}
	}
	return fields
}

// isWrittenWhole reports whether a type that outer embeds, and which has these
// fields, is one entry of outer's map. That is so for a time, and for a type
// that encodes itself if outer inherits the method or would get no field.
func isWrittenWhole(t reflect.Type, fields []field, outer reflect.Type) bool {
	if shapeOf(t) == shapeTime {
		return true
	}
	if method, _ := chooseMarshaler(t, fields); method == nil {
		return false
	}
	method := firstMarshaler(outer, nil)
	return len(fields) == 0 || method != nil && !method.declaredBy(outer)
}

// in returns f's value in struct v, or false if it is behind a nil embedded pointer.
func (f *field) in(v reflect.Value) (reflect.Value, bool) {
	if f.sealed {
		v = addressable(v)
	}
	v, err := v.FieldByIndexErr(f.index)
	if err == nil && f.sealed {
		v = unseal(v)
	}
	return v, err == nil
}

// unseal opens an addressable embedded field whose type is not exported.
func unseal(v reflect.Value) reflect.Value {
	return reflect.NewAt(v.Type(), v.Addr().UnsafePointer()).Elem()
}

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
