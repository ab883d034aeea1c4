package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
)

const (
	ioBufferSize  = 64 << 10
	byteOrderMark = "\ufeff"
)

// input reads one message from each line.
type input struct {
	format  format
	maxLine int64
	remedy  string // for a longer line
	reader  *bufio.Reader
	line    int // the number of the last line read
}

// newInput returns an input for messages of up to maxSize bytes. Once ctx
// ends it gives the whole lines that it has read, and then errInterrupted.
func newInput(ctx context.Context, r io.Reader, f format, maxSize int) *input {
	return &input{
		format: f, maxLine: f.maxLine(maxSize), remedy: "raise --max-size",
		reader: bufio.NewReaderSize(&interruptibleReader{ctx: ctx, source: r}, ioBufferSize),
	}
}

// next returns frames that are valid until the next call, or io.EOF.
func (in *input) next() ([][]byte, error) {
	for {
		line, err := in.readLine()
		if err != nil {
			return nil, err
		}
		if in.format == formatEnvelope && len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		frames, err := in.format.parse(line)
		if err != nil {
			return nil, in.atLine(err)
		}
		return frames, nil
	}
}

// atLine blames the last line read for err.
func (in *input) atLine(err error) error { return fmt.Errorf("line %d: %w", in.line, err) }

// buffered returns the number of whole lines read ahead of next.
func (in *input) buffered() uint64 {
	ahead, _ := in.reader.Peek(in.reader.Buffered())
	return uint64(bytes.Count(ahead, []byte("\n")))
}

func (in *input) readLine() ([]byte, error) {
	in.line++
	// Pieces are joined once: a growing slice would hold a long line many times.
	var pieces [][]byte
	line, err := in.reader.ReadSlice('\n')
	for errors.Is(err, bufio.ErrBufferFull) {
		if int64(len(pieces))*ioBufferSize > in.maxLine {
			return nil, in.tooLong()
		}
		pieces = append(pieces, bytes.Clone(line))
		line, err = in.reader.ReadSlice('\n')
	}
	if pieces != nil {
		line = bytes.Join(append(pieces, line), nil)
	}
	if in.line == 1 {
		line = bytes.TrimPrefix(line, []byte(byteOrderMark))
	}
	switch {
	case err == nil:
		line = bytes.TrimSuffix(line[:len(line)-1], []byte("\r"))
	case !errors.Is(err, io.EOF):
		return nil, in.atLine(err)
	case len(line) == 0:
		return nil, io.EOF
	default:
		in.reader.Reset(bytes.NewReader(nil)) // a terminal would wait again after Ctrl-D
	}
	if int64(len(line)) > in.maxLine {
		return nil, in.tooLong()
	}
	return line, nil
}

func (in *input) tooLong() error {
	return in.atLine(fmt.Errorf("longer than %d bytes: %s", in.maxLine, in.remedy))
}
