// Package protocol reads and writes AMQP 0-9-1 as RabbitMQ speaks it: frames, methods,
// content headers and field tables. It keeps no state of a connection, does no I/O but
// through the reader that it is given, and imports nothing of Skein.
package protocol

//go:generate go run ./generate methods.go

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// Header is what a client sends first.
const Header = "AMQP\x00\x00\x09\x01"

// The types of frame.
const (
	FrameMethod    = 1
	FrameHeader    = 2
	FrameBody      = 3
	FrameHeartbeat = 8
)

const (
	// FrameMinSize is the least frame_max that peers may agree on.
	FrameMinSize = 4096
	// FrameOverhead is what a frame takes beside its payload.
	FrameOverhead = frameStart + 1

	frameStart = 7 // type, channel and size
	frameEnd   = 0xCE
)

// A Frame is the unit in which peers send.
type Frame struct {
	Type    uint8
	Channel uint16
	Payload []byte
}

// A Reader splits a byte stream into frames.
type Reader struct {
	In *bufio.Reader
	// MaxSize is frame_max, and counts as FrameMinSize if it is less. Like RabbitMQ, the
	// Reader applies the limit only to the payload, because some clients forget the overhead.
	MaxSize int

	large *[]byte // holds the last frame, if that did not fit In's buffer
}

var largeBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Next returns the next frame, whose payload is valid until In is read again. The error is an
// *Error for a bad frame, and io.ErrUnexpectedEOF if the input ends inside a frame.
func (r *Reader) Next() (Frame, error) {
	if r.large != nil {
		largeBuffers.Put(r.large)
		r.large = nil
	}
	start, err := r.In.Peek(frameStart)
	if err != nil {
		if len(start) > 0 {
			err = unexpected(err)
		}
		return Frame{}, err
	}
	f := Frame{Type: start[0], Channel: binary.BigEndian.Uint16(start[1:])}
	size, limit := binary.BigEndian.Uint32(start[3:]), max(r.MaxSize, FrameMinSize)
	if f.Type != FrameHeartbeat && (f.Type < FrameMethod || f.Type > FrameBody) {
		return Frame{}, FrameError.Errorf("unknown frame type %d", f.Type)
	}
	if uint64(size) > uint64(limit) {
		return Frame{}, FrameError.Errorf("frame_too_large: a frame of type %d has %d bytes, and frame_max is %d", f.Type, uint64(size)+FrameOverhead, limit)
	}
	whole, err := r.read(int(size) + FrameOverhead)
	if err != nil {
		return Frame{}, unexpected(err)
	}
	end := len(whole) - 1
	if whole[end] != frameEnd {
		return Frame{}, FrameError.Errorf("invalid_frame_end_marker: a frame of type %d ends with %d, not %d", f.Type, whole[end], frameEnd)
	}
	f.Payload = whole[frameStart:end:end]
	return f, nil
}

func (r *Reader) read(size int) ([]byte, error) {
	if size <= r.In.Size() {
		whole, err := r.In.Peek(size)
		if err == nil {
			_, err = r.In.Discard(size)
		}
		return whole, err
	}
	r.large = largeBuffers.Get().(*[]byte)
	if cap(*r.large) < size {
		*r.large = make([]byte, size)
	}
	whole := (*r.large)[:size]
	_, err := io.ReadFull(r.In, whole)
	return whole, err
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte {
	return append(appendStart(dst, FrameHeartbeat, 0, 0), frameEnd)
}

func appendStart(dst []byte, typ uint8, channel uint16, size int) []byte {
	return append(dst, typ, byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}
