package protocol

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Code says why a channel or a connection is closed, or a message returned.
type Code uint16

type codeInfo struct {
	name string
	hard bool
}

// String returns the code's name as RabbitMQ writes it, such as NOT_FOUND.
func (c Code) String() string {
	if info, known := codes[c]; known {
		return info.name
	}
	return strconv.Itoa(int(c))
}

// ClosesConnection reports whether c is one of the specification's hard errors. The
// others close only a channel.
func (c Code) ClosesConnection() bool { return codes[c].hard }

// Errorf returns an error with the code c. Its text starts with the code's name. The text fits
// in a short string and is safe to log, whatever a peer has put in args.
func (c Code) Errorf(format string, args ...any) *Error {
	var text strings.Builder
	for _, r := range c.String() + " - " + fmt.Sprintf(format, args...) {
		if !unicode.IsGraphic(r) {
			r = utf8.RuneError
		}
		if text.Len()+utf8.RuneLen(r) > MaxShort {
			break
		}
		text.WriteRune(r)
	}
	return &Error{Code: c, Text: text.String()}
}

// An Error is a refusal, as a peer is told of it.
type Error struct {
	Code Code
	Text string
}

func (e *Error) Error() string { return e.Text }
