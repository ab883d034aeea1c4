package frame

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// These bound the part of a frame before its body.
const (
	MaxHeaders = 1000
	MaxHead    = 256 << 10
)

// ErrMalformed says that the peer sent a bad frame, as opposed to the connection failing.
var ErrMalformed = errors.New("bad frame")

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrMalformed, fmt.Sprintf(format, args...))
}

// A Reader reads frames, and takes memory only as their bytes arrive. Its fields
// may change between two frames.
type Reader struct {
	In      *bufio.Reader
	Version Version
	// MaxSize bounds a frame's command, headers and body together.
	MaxSize int
	// Lenient is for a broker's frames, because a frame that is refused would only come again.
	// It lifts the limits on headers, and accepts badly escaped ones: ActiveMQ does not escape
	// the names of headers.
	Lenient bool

	left int // of MaxSize
}

// Read returns the next frame, and passes over heart-beats. Its error is io.EOF
// only between frames. With an error, the frame has the headers that were read.
func (r *Reader) Read() (*Frame, error) {
	f := new(Frame)
	for f.Command == "" {
		r.left = r.MaxSize
		line, err := r.line()
		if err != nil {
			return f, err
		}
		f.Command = strings.TrimSpace(line)
	}
	if len(f.Command) > 16 || strings.Trim(f.Command, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") != "" {
		return f, malformed("%.40q is no command: write one in capitals, such as CONNECT", f.Command)
	}
	err := r.headers(f)
	if err == nil {
		f.Body, err = r.body(f)
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return f, err
}

func (r *Reader) headers(f *Frame) error {
	for {
		line, err := r.line()
		if err != nil || line == "" {
			return err
		}
		name, value, found := strings.Cut(line, ":")
		switch {
		case !r.Lenient && (!found || name == "" || strings.ContainsRune(line, 0)):
			return malformed("header %d is not NAME:VALUE: a blank line must end the headers", len(f.Headers)+1)
		case !r.Lenient && len(f.Headers) == MaxHeaders || len(f.Headers) == MaxHeaders*MaxHeaders:
			return malformed("it has more than %d headers", len(f.Headers))
		case r.Version > V10 || f.Command == "STOMP":
			if name, err = r.unescape(name); err == nil {
				value, err = r.unescape(value)
			}
			if err != nil {
				return err
			}
		case f.Command != "CONNECT": // 1.0 pads its headers, but a password may have spaces
			value = strings.TrimSpace(value)
		}
		f.Add(name, value)
	}
}

func (r *Reader) unescape(text string) (string, error) {
	before, after, found := strings.Cut(text, `\`)
	if !found {
		return text, nil
	}
	var out strings.Builder
	for ; found; before, after, found = strings.Cut(after, `\`) {
		out.WriteString(before)
		switch i := strings.Index(`rnc\`, after[:min(1, len(after))]); {
		case i >= 0 && after != "":
			out.WriteByte("\r\n:\\"[i])
			after = after[1:]
		case r.Lenient:
			out.WriteByte('\\')
		default:
			return "", malformed(`a header has a backslash that starts no escape: write \\`)
		}
	}
	out.WriteString(before)
	return out.String(), nil
}

func (r *Reader) line() (string, error) {
	limit := r.left
	if !r.Lenient {
		limit = min(limit, MaxHead-(r.MaxSize-r.left))
	}
	line, err := r.until('\n', limit)
	return string(bytes.TrimSuffix(line, []byte("\r"))), err
}

func (r *Reader) body(f *Frame) ([]byte, error) {
	if !f.Has("content-length") {
		body, err := r.until(0, r.left)
		return bytes.Clone(body), err
	}
	length, err := strconv.ParseUint(strings.TrimSpace(f.Get("content-length")), 10, 63)
	if err != nil {
		return nil, malformed("content-length is %.40q: write a number of bytes", f.Get("content-length"))
	}
	if length >= uint64(r.left) {
		return nil, r.tooLarge()
	}
	body := bytes.NewBuffer(make([]byte, 0, min(length+1, 64<<10)+bytes.MinRead))
	if _, err := io.CopyN(body, r.In, int64(length)+1); err != nil {
		return nil, err
	}
	if body.Bytes()[length] != 0 {
		return nil, malformed("no zero byte follows the body: content-length must count bytes, not characters")
	}
	return body.Bytes()[:length], nil
}

// until reads up to limit bytes, and returns those before end. They are valid
// until the next read.
func (r *Reader) until(end byte, limit int) ([]byte, error) {
	var whole []byte
	for {
		part, err := r.In.ReadSlice(end)
		r.left -= len(part)
		if len(whole)+len(part) > limit {
			return nil, r.tooLarge()
		}
		switch {
		case err == nil && whole == nil:
			return part[:len(part)-1], nil
		case err == nil:
			return append(whole, part[:len(part)-1]...), nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
		whole = append(whole, part...)
	}
}

func (r *Reader) tooLarge() error {
	return malformed("it is over the limit of %d bytes, or of %d for its headers", r.MaxSize, min(r.MaxSize, MaxHead))
}
