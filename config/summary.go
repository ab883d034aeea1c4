package config

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// Summary describes what f declares, as Skein understood it: a line for each section, in a
// fixed order. The summary holds no secret, and its text is quoted so that it is safe on a
// terminal. It is for people, and its form may change.
func (f *File) Summary() string {
	var out strings.Builder
	summarize(&out, place{}, reflect.ValueOf(f.doc))
	return out.String()
}

// summarize writes a line for each section in v, and returns v as text if it is
// a plain value.
func summarize(out *strings.Builder, at place, v reflect.Value) string {
	if v.IsZero() {
		return ""
	}
	switch v.Kind() {
	case reflect.Pointer:
		return summarize(out, at, v.Elem())
	case reflect.Struct:
		var below strings.Builder
		var line strings.Builder
		line.WriteString(at.path + ":")
		for key, field := range keyFields(v.Type()) {
			if text := summarize(&below, at.key(key), v.FieldByIndex(field.Index)); text != "" {
				fmt.Fprintf(&line, " %s=%s", key, text)
			}
		}
		if at.path != "" {
			fmt.Fprintln(out, strings.TrimSuffix(line.String(), ":"))
		}
		out.WriteString(below.String())
		return ""
	case reflect.Map:
		keys := v.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
		for _, key := range keys {
			at := at.key(key.String())
			if text := summarize(out, at, v.MapIndex(key)); text != "" {
				fmt.Fprintf(out, "%s: %s\n", at.path, text)
			}
		}
		return ""
	case reflect.Slice:
		var items []string
		for i := range v.Len() {
			if text := summarize(out, at.item(i), v.Index(i)); text != "" {
				items = append(items, text)
			}
		}
		return strings.Join(items, ",")
	case reflect.String:
		return fmt.Sprintf("%q", v)
	case reflect.Interface:
		return fmt.Sprintf("%#v", v)
	}
	return fmt.Sprint(v)
}
