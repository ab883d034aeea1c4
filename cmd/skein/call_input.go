package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// valueInput reads JSON values. Each starts on a line of its own, and may run over
// several, as in a file that was written for people.
type valueInput struct {
	codec    valueCodec
	lines    *jsonLines
	decoder  *json.Decoder
	argument bool // the one value is on the command line
}

// values returns the value on the command line, or else those on standard input.
func (c *caller) values(ctx context.Context) *valueInput {
	source := c.std.in
	if c.JSON != nil {
		source = strings.NewReader(*c.JSON)
	} else if w, ok := source.(io.Writer); ok && isTerminal(w) {
		c.std.note("reading JSON from standard input: Ctrl-D ends it")
	}
	lines := &jsonLines{input: newInput(ctx, source, formatEnvelope, int(c.Socket.MaxSize))}
	return &valueInput{codec: c.Codec, lines: lines, decoder: json.NewDecoder(lines), argument: c.JSON != nil}
}

// next returns io.EOF after the last value.
func (in *valueInput) next() (encodedValue, error) {
	in.lines.size = 0
	var text json.RawMessage
	err := in.decoder.Decode(&text)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, in.blame(notJSON(err))
	}
	if err != nil {
		return nil, err
	}
	// The decoder would take 007 or 2024-01-01 for several numbers.
	ahead, _ := io.ReadAll(in.decoder.Buffered()) // it is in memory
	if len(bytes.TrimSpace(ahead))+len(bytes.TrimSpace(in.lines.rest)) > 0 {
		return nil, in.blame(notJSON(errors.New("there is more after the value")))
	}
	value, err := in.codec.fromJSON(text)
	if err != nil {
		return nil, in.blame(err)
	}
	return value, nil
}

// blame names the line on which the last value ended.
func (in *valueInput) blame(err error) error {
	if in.argument {
		return err
	}
	return fmt.Errorf("line %d: %w", in.lines.last, err)
}

// jsonLines gives a decoder no more than one line at a time, so that the line of a
// value is known, and bounds the lines of a value together.
type jsonLines struct {
	input *input
	rest  []byte // of the last line
	last  int    // its number
	size  int64  // of the value so far
}

func (r *jsonLines) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		line, err := r.input.readLine()
		if err != nil {
			return 0, err
		}
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		r.size += int64(len(line))
		if r.size > r.input.maxLine {
			return 0, r.input.tooLong()
		}
		r.rest, r.last = append(bytes.Clone(line), '\n'), r.input.line
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}
