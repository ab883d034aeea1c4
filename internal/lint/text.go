// Package lint finds values that are valid, but probably do not do what their author meant.
// The node's file and the command's flags warn of such values. Each function returns nil
// for a sound value, and otherwise an error that says how the value is read and what to
// write.
//
// Of Skein it imports only jms, codec and transport.
package lint

import (
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/skeinmq/skein/transport"
)

var (
	placeholder = regexp.MustCompile(`\$\{[^}]+\}|\{\{[^}]+\}\}`)
	// Within a word only capitals count, since Java writes Outer$Inner.
	variable = regexp.MustCompile(`\B\$[A-Za-z_]\w*|\$[A-Z_][A-Z\d_]+\b|\$\([^)]+\)|%[A-Za-z_]{3,}%`)
)

// Placeholder finds ${NAME} or {{NAME}} in free text, where $ and % alone are ordinary.
func Placeholder(text string) error { return unexpanded(placeholder.FindString(text)) }

// Variable finds a variable of a shell or of a template.
func Variable(text string) error {
	if err := Placeholder(text); err != nil {
		return err
	}
	return unexpanded(variable.FindString(text))
}

func unexpanded(found string) error {
	if found == "" {
		return nil
	}
	return fmt.Errorf("%.80q is taken as it stands, since Skein expands no variable: write its value", found)
}

func meansOff(text string) bool {
	return slices.Contains([]string{"none", "off", "no", "false", "null", "nil", "never", "disable", "disabled"}, strings.ToLower(strings.TrimSpace(text)))
}

// Off warns of a word such as "none" in a setting that takes it as a name, so that it
// switches nothing off. noun says what the setting names, such as "a queue".
func Off(noun, text string) error {
	if meansOff(text) {
		return fmt.Errorf("%q is the name of %s here, and switches nothing off: leave it out for the default", text, noun)
	}
	return nil
}

var (
	scheme      = regexp.MustCompile(`^[A-Za-z]{2,}://`)
	windowsPath = regexp.MustCompile(`^[A-Za-z]:/|\\`)
)

// Path checks a file's or a directory's path, as it was written.
func Path(text string) error {
	switch {
	case strings.HasPrefix(text, "~"):
		return fmt.Errorf("%.80q starts with a directory named ~, which only a shell expands: write the whole path", text)
	case meansOff(text) || strings.EqualFold(strings.Trim(text, ":"), "memory"):
		return fmt.Errorf("%q is the name of a file or a directory here: leave it out for none, or write %q", text, "./"+text)
	case scheme.MatchString(text):
		return fmt.Errorf("%q starts a relative path here, and no URL: write the path alone", scheme.FindString(text))
	case runtime.GOOS != "windows" && windowsPath.MatchString(text):
		return fmt.Errorf("%.80q is written for Windows, and this system takes a drive or a backslash as part of a name: write a path with /", text)
	case strings.Contains(text, "*"):
		return fmt.Errorf("%.80q is one path, since * is no wildcard here: write the whole name", text)
	}
	return Variable(text)
}

// Endpoint checks an endpoint to bind or dial.
func Endpoint(text string) error {
	if e, err := transport.Parse(text); err == nil && e.Scheme == "ipc" && strings.HasPrefix(e.Address, "~") {
		return Path(e.Address)
	}
	return Variable(text)
}

// Origin checks a pattern of the hosts whose web pages may connect.
func Origin(text string) error {
	if host, _, hasPath := strings.Cut(scheme.ReplaceAllString(text, ""), "/"); hasPath {
		return fmt.Errorf("%.80q admits no page, since an origin has no path: write %.80q", text, host)
	}
	return List(text)
}

// List warns of a comma, which suggests several values where only one is read.
func List(text string) error {
	if strings.Contains(text, ",") {
		return fmt.Errorf("%.80q is one value, comma and all: give each value by itself", text)
	}
	return nil
}

var (
	stringLiteral = regexp.MustCompile(`'[^']*'`)
	quotedOperand = regexp.MustCompile(`(?:=|<>)\s*"([^"]*)"`)
	// A name such as "content-type" needs its quotes, and so is meant as a name.
	quotedName = regexp.MustCompile(`^\pL+[-.]\pL[-.\pL]*$`)
)

// Selector checks a message selector that parses.
func Selector(text string) error {
	word := strings.ToLower(strings.TrimSpace(text))
	if meansOff(word) || word == "all" || word == "any" {
		return fmt.Errorf("%q is a condition here, which ordinary messages fail: leave it out for every message", text)
	}
	for _, operand := range quotedOperand.FindAllStringSubmatch(stringLiteral.ReplaceAllString(text, "''"), -1) {
		if !quotedName.MatchString(operand[1]) {
			return fmt.Errorf("%.80q between double quotes is the name of a property: put a string between single quotes", operand[1])
		}
	}
	return Placeholder(text)
}
