package main

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/skeinmq/skein/internal/envelopejson"
)

// A format is a way to write one message as one line.
type format string

const (
	formatText     format = "text"
	formatFrames   format = "frames"
	formatEnvelope format = "envelope"
)

// formatFlags choose the format of a command's input and output.
type formatFlags struct {
	Format format `short:"f" default:"text" placeholder:"FORMAT" help:"What a line holds. text (the default): one frame, as it is. frames: any message exactly, with tabs between frames and escapes such as \\xff. envelope: an envelope as JSON."`
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (f *format) UnmarshalText(text []byte) error {
	*f = format(keyword(text))
	switch *f {
	case formatText, formatFrames, formatEnvelope:
		return nil
	}
	return errors.New("choose text, frames or envelope")
}

// keyword returns a word of the command line in the form that it is known by.
func keyword(text []byte) string { return strings.ToLower(strings.TrimSpace(string(text))) }

// parse returns the frames of a line, which may share its memory.
func (f format) parse(line []byte) ([][]byte, error) {
	switch f {
	case formatFrames:
		return parseFrames(line)
	case formatEnvelope:
		return envelopejson.ParseLine(line)
	}
	return [][]byte{line}, nil
}

// maxLine returns the length of the longest line that is read for a message
// of up to size bytes.
func (f format) maxLine(size int) int64 {
	if f == formatText {
		return int64(size)
	}
	return int64(len(`\u0000`))*int64(min(size, 1<<30)) + 1<<20
}

// appendText appends frames with tabs between them. Only a newline is escaped,
// or for a terminal whatever that would act on.
func appendText(dst []byte, frames [][]byte, terminal bool) []byte {
	for i, frame := range frames {
		if i > 0 {
			dst = append(dst, '\t')
		}
		switch {
		case terminal:
			dst = appendEscaped(dst, frame, func(r rune) bool { return r == '\t' || unicode.IsGraphic(r) })
		case bytes.IndexByte(frame, '\n') >= 0:
			dst = append(dst, bytes.ReplaceAll(frame, []byte("\n"), []byte(`\n`))...)
		default:
			dst = append(dst, frame...)
		}
	}
	return dst
}

// appendIdentity appends a peer's name, or hexadecimal if that is not text, as
// is so of every name that a ROUTER makes up.
func appendIdentity(dst, identity []byte) []byte {
	if utf8.Valid(identity) && !bytes.ContainsFunc(identity, func(r rune) bool { return !unicode.IsPrint(r) }) {
		return append(dst, identity...)
	}
	return hex.AppendEncode(append(dst, "0x"...), identity)
}

// appendFrames appends the line that parseFrames turns back into frames.
func appendFrames(dst []byte, frames [][]byte) []byte {
	for i, frame := range frames {
		if i > 0 {
			dst = append(dst, '\t')
		}
		dst = appendEscaped(dst, frame, func(r rune) bool { return r != '\\' && unicode.IsPrint(r) })
	}
	return dst
}

// The letter of each short escape, and the byte that it stands for.
const escapeLetters, escapedBytes = `tnr\`, "\t\n\r\\"

// appendEscaped appends data, escaping all but the valid characters to keep.
func appendEscaped(dst, data []byte, keep func(rune) bool) []byte {
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if keep(r) && (r != utf8.RuneError || size > 1) {
			dst, data = append(dst, data[:size]...), data[size:]
			continue
		}
		if i := strings.IndexByte(escapedBytes, data[0]); i >= 0 {
			dst = append(dst, '\\', escapeLetters[i])
		} else {
			dst = hex.AppendEncode(append(dst, `\x`...), data[:1])
		}
		data = data[1:]
	}
	return dst
}

func parseFrames(line []byte) ([][]byte, error) {
	var frames [][]byte
	for field := range bytes.SplitSeq(line, []byte("\t")) {
		if len(frames) == maxFrames {
			return nil, fmt.Errorf("more than %d frames", maxFrames)
		}
		frame, err := unescape(field)
		if err != nil {
			return nil, fmt.Errorf("frame %d: %w", len(frames)+1, err)
		}
		frames = append(frames, frame)
	}
	return frames, nil
}

func unescape(field []byte) ([]byte, error) {
	frame := make([]byte, 0, len(field))
	for {
		plain, rest, found := bytes.Cut(field, []byte(`\`))
		frame = append(frame, plain...)
		if !found {
			return frame, nil
		}
		if len(rest) >= len("xff") && rest[0] == 'x' {
			if decoded, err := hex.AppendDecode(frame, rest[1:3]); err == nil {
				frame, field = decoded, rest[3:]
				continue
			}
		}
		if len(rest) == 0 || strings.IndexByte(escapeLetters, rest[0]) < 0 {
			return nil, fmt.Errorf(`bad escape at \%.3s: write \t, \n, \r, \\ or \x and two hex digits`, rest)
		}
		frame, field = append(frame, escapedBytes[strings.IndexByte(escapeLetters, rest[0])]), rest[1:]
	}
}
