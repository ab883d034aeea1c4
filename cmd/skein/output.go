package main

import (
	"bufio"
	"fmt"

	"github.com/skeinmq/skein/codec"
	"github.com/skeinmq/skein/internal/envelopejson"
)

// output prints each message as one line. Call flush before any wait.
type output struct {
	std      *streams
	format   format
	terminal bool
	routed   bool // the first frame is a peer's identity
	writer   *bufio.Writer
	warned   bool
	written  uint64 // bytes
}

func newOutput(std *streams, f format) *output {
	return &output{std: std, format: f, terminal: isTerminal(std.out), writer: bufio.NewWriterSize(std.out, ioBufferSize)}
}

func (o *output) print(frames [][]byte) error { return o.printAs(o.format, frames) }

func (o *output) printAs(f format, frames [][]byte) error {
	line := o.writer.AvailableBuffer()
	switch f {
	case formatFrames:
		line = appendFrames(line, frames)
	case formatEnvelope:
		var err error
		if line, err = envelopejson.AppendLine(line, frames); err != nil {
			line = envelopejson.AppendPlainLine(line, frames)
			if !o.warned {
				o.std.note(`messages that hold no envelope are printed as {"frames":[...]}; the first: %v`, err)
			}
			o.warned = true
		}
	default:
		if o.routed {
			line, frames = append(appendIdentity(line, frames[0]), '\t'), frames[1:]
		}
		line = appendText(line, frames, o.terminal)
	}
	o.written += uint64(len(line)) + 1
	if _, err := o.writer.Write(append(line, '\n')); err != nil {
		return fmt.Errorf("standard output: %w", err)
	}
	return nil
}

// printMessage prints m, and flushes. The text format gives a body of text or
// bytes, and any other message whole, so that its content is not lost.
func (o *output) printMessage(m *codec.Message) (err error) {
	var data []byte
	f := formatText
	switch {
	case o.format == formatText && m.Kind() == codec.KindText:
		var text string
		text, err = m.Text()
		data = []byte(text)
	case o.format == formatText && m.Kind() == codec.KindBytes:
		data, err = m.Bytes()
	default:
		f = formatEnvelope
		data, err = codec.Marshal(m)
	}
	if err != nil {
		return fmt.Errorf("message %s: %w", m.ID, err)
	}
	if err := o.printAs(f, [][]byte{data}); err != nil {
		return err
	}
	return o.flush()
}

func (o *output) flush() error {
	if err := o.writer.Flush(); err != nil {
		return fmt.Errorf("standard output: %w", err)
	}
	return nil
}
