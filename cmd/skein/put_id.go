package main

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/lint"
	"github.com/skeinmq/skein/jms"
)

// An exactText is an id or the name of a message group. Unlike other names, it keeps its
// outer spaces.
type exactText string

// UnmarshalText implements [encoding.TextUnmarshaler].
func (e *exactText) UnmarshalText(text []byte) error {
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return errors.New("cannot be empty")
	case bytes.ContainsRune(text, utf8.RuneError): // kong's stand-in for a bad byte, which could make two ids the same
		return errors.New("not UTF-8")
	}
	*e = exactText(text)
	return nil
}

func (e *exactText) warning() error { return lint.Variable(string(*e)) }

// idFlags say which of put's messages a dedup window is to take for repeats.
type idFlags struct {
	ID          exactText `placeholder:"TEXT" help:"The id of the one message, which a dedup window stores once."`
	IDPrefix    exactText `placeholder:"TEXT" help:"Give each message this text and its line's number as its id, so that the same input can be put again."`
	AllowRepeat *bool     `negatable:"" help:"Store a message even if the dedup window has its id (default: only an envelope that get has printed)."`
}

var errSharedID = errors.New("--id is for one message, since any more would be its repeats: give --id-prefix, or an id in each envelope")

func (f *idFlags) check() error {
	switch prefix := string(f.IDPrefix); {
	case f.ID != "" && prefix != "":
		return errors.New("give --id or --id-prefix, not both")
	case strings.TrimRight(prefix, "0123456789") != prefix:
		// Line 11 of "day1" and line 1 of "day11" would have one id, and the window would drop the second.
		return fmt.Errorf("--id-prefix ends in a digit, so its ids could be those of another prefix: write %.80q", prefix+"-")
	}
	return nil
}

// stamp gives the message of a line its id, and returns the option to send it with.
func (f *idFlags) stamp(m *codec.Message, line int) jms.SendOption {
	// A message that has already been delivered is being moved by get and put, and this may
	// be its only copy, so it must not be refused as a repeat.
	allow := m.DeliveryCount > 0
	switch {
	case f.ID != "":
		m.ID, allow = string(f.ID), false
	case f.IDPrefix != "":
		m.ID, allow = string(f.IDPrefix)+strconv.Itoa(line), false
	}
	if f.AllowRepeat != nil {
		allow = *f.AllowRepeat
	}
	if allow {
		return jms.AllowRepeat()
	}
	m.DeliveryCount = 0 // or a send to its own destination would allow the repeat
	return jms.SendOption{}
}

// A repeatTally counts the confirmed lines that were not stored again.
type repeatTally struct {
	count uint64
	first sentLine
}

func (t *repeatTally) add(line sentLine) {
	if !line.receipt.Repeat() {
		return
	}
	if t.count == 0 {
		t.first = line
	}
	t.count++
}

func (t *repeatTally) tell(std *streams) {
	if t.count > 0 {
		std.note("%s not stored again, the first at line %d with the id %.80q: --allow-repeat stores repeats",
			plural(t.count, "repeat"), t.first.number, t.first.receipt.ID())
	}
}
