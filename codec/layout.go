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
	optional  bool // it may be omitted, or lie behind a nil pointer
	// embedded says that the field is an embedded value that is written as one entry, under
	// its type's name. sealed says that the name is not exported, so that reflection cannot
	// set the field without unseal.
	embedded, sealed bool
	own              marshalerChoice // of an embedded value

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
		rivals := func(g field) bool { return g.name == f.name && !slices.Equal(g.index, f.index) }
		switch {
		case f.embedded && len(f.index) > 1 && slices.ContainsFunc(all, rivals):
			// The user did not choose this name, so the field takes a longer name in place
			// of being hidden.
			f.name = t.FieldByIndex(f.index[:len(f.index)-1]).Name + "." + f.name
		case slices.ContainsFunc(all, hides):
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

// fieldsOf lists the fields of struct t. If t is embedded, outer lists the structs that
// enclose it, and index is the path to it from the outermost.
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
		inner := pointee(f.Type)
		var inherited []field
		var own marshalerChoice
		if f.Anonymous {
			if inner.Kind() == reflect.Struct {
				inherited = fieldsOf(inner, index, outer)
			}
			own = chooseMarshaler(inner, inherited)
		}
		flatten := f.Anonymous && name == "" && inner.Kind() == reflect.Struct
		whole := f.Anonymous && isWrittenWhole(inner, own, !flatten || len(inherited) == 0, outer[0])
		name = cmp.Or(name, f.Name)
		switch {
		case flatten && !whole:
			for _, g := range inherited {
				g.optional = g.optional || inner != f.Type
				fields = append(fields, g)
			}
		case f.IsExported() || whole:
			// isWrittenByFields looks for the key of an embedded value that has a msgpack decoder.
			keyNeeded := whole && (decodeMsgpack.heldBy(inner) || unmarshalMsgpack.heldBy(inner))
			omitEmpty := slices.Contains(tag[1:], "omitempty") && !keyNeeded
			fields = append(fields, field{
				name: name, index: index, typ: f.Type,
				omitEmpty: omitEmpty, optional: omitEmpty, embedded: whole, sealed: !f.IsExported(), own: own,
			})
		}
	}
	return fields
}

// isWrittenWhole reports whether t, which outer embeds, is written as one entry of outer's
// map, in place of having its fields merged into that map. A time always is. A type that
// encodes itself is if outer inherits the encoding method, or if the type adds no field to
// outer.
func isWrittenWhole(t reflect.Type, own marshalerChoice, givesNoField bool, outer reflect.Type) bool {
	switch {
	case shapeOf(t) == shapeTime:
		return true
	case own.marshaler == nil:
		return givesNoField && t.Kind() == reflect.Struct && marshalMsg.declaredBy(t)
	}
	outers := marshalersOf(outer)
	return givesNoField || len(outers) > 0 && !outers[0].declaredBy(outer)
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

func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}
