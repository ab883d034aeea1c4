package main

import (
	"fmt"

	"github.com/skeinmq/skein/internal/settings"
)

// An object is a JSON object: keys that alternate with their values. A value is a
// string, a bool, a number or nil. For anything more, use a struct.
type object = settings.List

// jsonFlag chooses between a result for people and one for programs.
type jsonFlag struct {
	JSON bool `help:"Print the result as JSON."`
}

// result prints value as one line of JSON, or without --json the formatted line.
func (f jsonFlag) result(std *streams, value any, format string, args ...any) error {
	if f.JSON {
		return std.writeJSON(value)
	}
	return std.report(format, args...)
}

// listing prints list as one line of JSON, or without --json as its table.
func (f jsonFlag) listing(std *streams, list fmt.Stringer) error {
	if f.JSON {
		return std.writeJSON(list)
	}
	return std.write(list.String())
}

// A confirmation is the result of a command that has no figure to report.
type confirmation struct {
	line string
	json any
}
