package promise

import (
	"reflect"
	"strings"
)

// Keys returns a fact for each field of T, at any depth, that has a key in the given struct
// tag. A fact is the prefix, the key's path and its type, as in "queues.*.max_bytes: int64".
func Keys[T any](prefix, tag string) []string {
	facts := keys("", reflect.TypeFor[T](), tag)
	for i := range facts {
		facts[i] = prefix + facts[i]
	}
	return facts
}

func keys(path string, t reflect.Type, tag string) (facts []string) {
	switch t.Kind() {
	case reflect.Pointer:
		return keys(path, t.Elem(), tag)
	case reflect.Slice:
		return keys(path+"[]", t.Elem(), tag)
	case reflect.Map:
		return keys(path+".*", t.Elem(), tag)
	case reflect.Struct:
		for field := range t.Fields() {
			switch key, option, _ := strings.Cut(field.Tag.Get(tag), ","); {
			case key == "" && field.Anonymous:
				facts = append(facts, keys(path, field.Type, tag)...)
			case key != "" && key != "-":
				key = strings.TrimPrefix(path+"."+key, ".")
				facts = append(facts, key+": "+strings.TrimSpace(shape(field.Type)+" "+option))
				facts = append(facts, keys(key, field.Type, tag)...)
			}
		}
	}
	return facts
}

// shape describes a type as its encoding shows it.
func shape(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return shape(t.Elem())
	case reflect.Slice:
		return "[]" + shape(t.Elem())
	}
	return t.Kind().String()
}
