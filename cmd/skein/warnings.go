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

// judges has the rule for each kind of flag, by its placeholder in --help.
var judges = map[string]func(string) error{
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

// flagWarnings judges the flags whose value can be judged by itself. A path to
// a file that is read needs no warning, since a wrong one is an error.
func flagWarnings(parsed *kong.Context) (warnings []error) {
	for _, flag := range parsed.Flags() {
		judge := judges[flag.PlaceHolder]
		if judge == nil || !flag.Set {
			continue
		}
		for _, text := range stringsIn(flag.Target) {
			warnings = append(warnings, inFlag(flag.Name, judge(text)))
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

// nameWarning judges the name of a destination that is declared or consumed.
func nameWarning(d jms.Destination) error {
	return cmp.Or(lint.Variable(d.Name()), lint.Destination(d))
}
