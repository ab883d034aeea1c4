package config

import (
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms"
)

// A decoder fills sections from a parsed document. Unlike the TOML library's,
// it goes on after a mistake, and says what to write.
//
// A section is a struct that embeds a place, and whose fields are tagged `toml:"key"`. The
// tag may go on with ",required", or with ",empty" to allow an empty string or list, which
// is otherwise refused because it is probably a template's unset variable. If a name's
// field is also tagged `kind:"queue"`, the name may be written as "queue:NAME". The keys of
// an embedded struct count as the section's own. Strings are trimmed, unless they are an
// exactText.
//
// A section with endpoints has a checkSchemes method, which the decoder calls even if the
// section has other mistakes. If a section has a check method, the decoder calls it once
// the section's keys and schemes have no mistake.
type decoder struct {
	dir        string
	transports nodeTransports
	mistakes   []error
	warnings   []error
}

func (d *decoder) fail(err error) {
	if err != nil {
		d.mistakes = append(d.mistakes, err)
	}
}

func (d *decoder) decode(at place, from any, to reflect.Value) {
	table, isTable := from.(map[string]any)
	list, isList := from.([]any)
	switch kind := to.Kind(); {
	case kind == reflect.Pointer:
		to.Set(reflect.New(to.Type().Elem()))
		d.decode(at, from, to.Elem())
	case kind == reflect.Interface:
		to.Set(reflect.ValueOf(from))
	case kind == reflect.Struct && isTable:
		d.section(at, table, to)
	case kind == reflect.Map && isTable:
		d.named(at, table, to)
	case kind == reflect.Struct || kind == reflect.Map:
		d.fail(at.errorf("write a table, as [%s] or between { and }", at.path))
	case kind == reflect.Slice && isList:
		to.Set(reflect.MakeSlice(to.Type(), len(list), len(list)))
		for i, item := range list {
			d.decodeNonEmpty(at.item(i), item, to.Index(i))
		}
	case kind == reflect.Slice && to.Type().Elem().Kind() == reflect.Struct:
		d.fail(at.errorf("write a list of tables, each as [[%s]]", at.path))
	case kind == reflect.Slice: // one value stands for a list of one
		to.Set(reflect.MakeSlice(to.Type(), 1, 1))
		d.decode(at, from, to.Index(0))
	case isTable || isList:
		d.fail(at.errorf("write one value, not a table or a list; a name with a dot needs quotes"))
	default:
		d.fail(at.wrap(d.scalar(from, to)))
		d.lintText(at, from, to)
	}
}

// lintText records a warning about a string, if one is due. The decoder does this because
// the decoded value no longer shows how it was written.
func (d *decoder) lintText(at place, from any, to reflect.Value) {
	text, _ := from.(string)
	if warning := textWarning(at, strings.TrimSpace(text), to.Addr().Interface()); warning != nil {
		d.warnings = append(d.warnings, at.wrap(warning))
	}
}

// decodeNonEmpty is decode for a value that must not be empty.
func (d *decoder) decodeNonEmpty(at place, from any, to reflect.Value) {
	text, isText := from.(string)
	if list, isList := from.([]any); isList && len(list) == 0 || isText && strings.TrimSpace(text) == "" {
		d.fail(at.errorf("cannot be empty"))
		return
	}
	d.decode(at, from, to)
}

func (d *decoder) scalar(from any, to reflect.Value) error {
	text, isText := from.(string)
	text = strings.TrimSpace(text)
	if to.Kind() == reflect.String && !isText {
		return errors.New("write text between quotes")
	}
	switch to := to.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return to.UnmarshalText([]byte(strings.TrimSpace(fmt.Sprint(from))))
	case *filePath:
		return to.resolve(d.dir, text)
	case *exactText:
		*to = exactText(from.(string))
	case *string:
		*to = text
	case *bool:
		var ok bool
		if *to, ok = from.(bool); !ok {
			return errors.New("write true or false, with no quotes")
		}
	default:
		return fmt.Errorf("no key can be a %T", to)
	}
	return nil
}

func (d *decoder) section(at place, table map[string]any, to reflect.Value) {
	section, before := to.Addr().Interface(), len(d.mistakes)
	section.(interface{ setPlace(place) }).setPlace(at)
	var known []string
	for key, field := range keyFields(to.Type()) {
		_, option, _ := strings.Cut(field.Tag.Get("toml"), ",")
		value := to.FieldByIndex(field.Index)
		known = append(known, key)
		from, given := table[key]
		from = withoutKind(from, field.Tag.Get("kind"))
		switch {
		case given && option == "empty":
			d.decode(at.key(key), from, value)
		case given:
			d.decodeNonEmpty(at.key(key), from, value)
		case option == "required":
			d.fail(at.errorf("needs the key %s", key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(table)) {
		if slices.Contains(known, key) {
			continue
		}
		advice := suggest(key, known)
		if _, nested := table[key].(map[string]any); nested && advice == "" && at.path != "" {
			advice = ": a name with a dot needs quotes"
		}
		d.fail(at.key(key).errorf("unknown key%s", cmp.Or(advice, ": the keys here are "+strings.Join(known, ", "))))
	}
	if s, ok := section.(interface{ checkSchemes(nodeTransports) error }); ok {
		d.fail(s.checkSchemes(d.transports))
	}
	if s, ok := section.(interface{ check() error }); ok && len(d.mistakes) == before {
		d.fail(s.check())
	}
}

// keyFields yields each key of a type of section, in order, with the key's field.
func keyFields(section reflect.Type) iter.Seq2[string, reflect.StructField] {
	return func(yield func(string, reflect.StructField) bool) {
		for _, field := range reflect.VisibleFields(section) {
			key, _, _ := strings.Cut(field.Tag.Get("toml"), ",")
			if key != "" && !yield(key, field) {
				return
			}
		}
	}
}

// withoutKind returns the bare name if from is a destination of the given kind, such as
// "queue:orders". It returns any other value unchanged.
func withoutKind(from any, kind string) any {
	text, _ := from.(string)
	if d, err := jms.ParseDestination(text); err == nil && string(d) == kind+":"+d.Name() {
		return d.Name()
	}
	return from
}

// named decodes a table whose keys are names that the user chooses.
func (d *decoder) named(at place, table map[string]any, to reflect.Value) {
	to.Set(reflect.MakeMap(to.Type()))
	lines := map[string]int{}
	for _, text := range slices.SortedFunc(maps.Keys(table), func(a, b string) int {
		return cmp.Or(cmp.Compare(at.spot.keys[a].line, at.spot.keys[b].line), cmp.Compare(a, b))
	}) {
		at, key, value := at.key(text), reflect.New(to.Type().Key()).Elem(), reflect.New(to.Type().Elem()).Elem()
		if err := d.scalar(text, key); err != nil {
			d.fail(at.wrap(err))
		} else if line, twice := lines[key.String()]; twice {
			d.fail(at.errorf("line %d has the same name", line))
		}
		d.lintText(at, text, key)
		lines[key.String()] = at.spot.line
		d.decodeNonEmpty(at, table[text], value)
		to.SetMapIndex(key, value)
	}
}
