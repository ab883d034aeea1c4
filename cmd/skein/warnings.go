package main

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// warn tells of values that were accepted, and may not do what was meant.
func (s *streams) warn(warnings ...error) {
	for _, warning := range warnings {
		if warning != nil {
			s.note("warning: %v", warning)
		}
	}
}

// linters has the check for each kind of flag, by the flag's placeholder in --help.
var linters = map[string]func(string) error{
	"DIR": lint.Path, "ENDPOINT": lint.Endpoint, "HOST": lint.Origin, "SQL": lint.Selector, "NAME=ENDPOINT,...": lint.Variable,
	"ID":    func(id string) error { return cmp.Or(lint.Off("a client", id), lint.Variable(id)) },
	"QUEUE": emptyWarning, "EXCHANGE": emptyWarning, "KIND": emptyWarning, "WHERE": emptyWarning,
}

// emptyWarning is for a value that is most often an unset variable.
func emptyWarning(text string) error {
	if strings.TrimSpace(text) == "" {
		return errors.New("is empty, so the default applies: give a value, or leave the flag out")
	}
	return nil
}

// flagWarnings checks the flags whose values can be checked by themselves. The path of a
// file to read needs no warning, since a wrong path is an error.
func flagWarnings(parsed *kong.Context) (warnings []error) {
	for _, flag := range parsed.Flags() {
		check := linters[flag.PlaceHolder]
		if check == nil || !flag.Set {
			continue
		}
		for _, text := range stringsIn(flag.Target) {
			warnings = append(warnings, inFlag(flag.Name, check(text)))
		}
	}
	return warnings
}

func stringsIn(v reflect.Value) []string {
	v = reflect.Indirect(v)
	if v.Kind() == reflect.String {
		return []string{v.String()}
	}
	list, _ := reflect.TypeAssert[[]string](v)
	return list
}

// inFlag says which flag a warning is about, if there is a warning.
func inFlag(name string, warning error) error {
	if warning == nil {
		return nil
	}
	return fmt.Errorf("--%s: %w", name, warning)
}

// nameWarning linters the name of a destination that is declared or consumed.
func nameWarning(d jms.Destination) error {
	return cmp.Or(lint.Variable(d.Name()), lint.Destination(d))
}
