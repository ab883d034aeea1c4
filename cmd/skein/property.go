package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
)

// A property is the value of --property.
type property struct {
	name  string
	value codec.Value
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (p *property) UnmarshalText(text []byte) (err error) {
	name, value, found := strings.Cut(string(text), "=")
	p.name = strings.TrimSpace(name)
	if !found || p.name == "" {
		return fmt.Errorf("write NAME=VALUE, not %q", text)
	}
	if !utf8.Valid(text) {
		return errors.New("not UTF-8")
	}
	if p.value, err = parseScalar(strings.TrimSpace(value)); err != nil {
		return fmt.Errorf("%s is out of range: put it in double quotes for a string", value)
	}
	return nil
}

// parseScalar reads text that is a JSON number, bool or string as a value of that type, so
// that selectors can compare it. Any other text is a string.
func parseScalar(text string) (codec.Value, error) {
	switch {
	case !json.Valid([]byte(text)) || strings.ContainsAny(text[:1], "n[{"):
		return codec.StringValue(text), nil
	case text == "true" || text == "false":
		return codec.BoolValue(text == "true"), nil
	case text[0] == '"':
		err := json.Unmarshal([]byte(text), &text)
		return codec.StringValue(text), err
	case strings.ContainsAny(text, ".eE"):
		f, err := strconv.ParseFloat(text, 64)
		return codec.FloatValue(f), err
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return codec.IntValue(n), err
}
