package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// usageError completes the parser's error. If a command's name is in the wrong place, as in
// "skein backup" or "skein admin restore", it gives the right command.
func usageError(app *kong.Application, err error) error {
	rest, unexpected := strings.CutPrefix(err.Error(), "unexpected argument ")
	word, _, _ := strings.Cut(rest, ",") // the parser may add a guess
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && unexpected && failure.Context != nil {
		// After most commands, a stray word is more likely part of a name or a message.
		after := failure.Context.Selected()
		if after == nil || len(after.Children) > 0 || after.Name == "node" {
			if right := findCommand(app.Node, keyword([]byte(word))); right != "" && (after == nil || right != after.FullPath()) {
				return fmt.Errorf("unexpected argument %s: the command is %q", word, right)
			}
		}
	}
	return fmt.Errorf("%w (see --help)", err)
}

// findCommand returns the command line below parent that ends with word, or "" if there is
// none. It prefers the shortest.
func findCommand(parent *kong.Node, word string) string {
	if slices.ContainsFunc(parent.Children, func(child *kong.Node) bool { return child.Name == word }) ||
		parent.Name == "list" && parent.Positional[0].EnumMap()[word] {
		return parent.Name + " " + word
	}
	for _, child := range parent.Children {
		if line := findCommand(child, word); line != "" {
			return parent.Name + " " + line
		}
	}
	return ""
}
