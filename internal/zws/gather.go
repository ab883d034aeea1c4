package zws

import (
	"errors"
	"io"
	"sync"
)

const (
	blockSize = 32 << 10

	// unreportedMemory is how much memory a fragmented message may take before the socket
	// is told.
	unreportedMemory = 64 << 10
)

type block = [blockSize]byte

var blocks = sync.Pool{New: func() any { return new(block) }}

// gathered is a fragmented message, held in blocks that are taken as its bytes arrive.
type gathered struct {
	onMemory func(bytes int) error // as in Conn.Watch
	reported bool                  // onMemory has been told of the blocks

	blocks []*block
	offset int // of the first unread byte, in blocks[0]
	size   int // of what is unread
}

// fill reads a message to its end, and calls onActivity as each part of it arrives.
func (g *gathered) fill(message io.Reader, limit int, onActivity func(pinged bool)) error {
	if g.onMemory == nil {
		limit = min(limit, unreportedMemory)
	}
	// One byte shows whether the message goes on, before a block is spent on it.
	probe := make([]byte, 1)
	for {
		room, at := probe, g.size%blockSize
		if at > 0 {
			room = g.blocks[len(g.blocks)-1][at:]
		}
		n, err := message.Read(room)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case n > limit-g.size:
			return tooLarge(limit)
		case at == 0 && n > 0:
			if err := g.addBlock(probe[0]); err != nil {
				return err
			}
		}
		g.size += n
		onActivity(false)
	}
}

func (g *gathered) addBlock(first byte) error {
	if size := (len(g.blocks) + 1) * blockSize; size > unreportedMemory {
		g.reported = true
		if err := g.onMemory(size); err != nil {
			return err
		}
	}
	b := blocks.Get().(*block)
	b[0] = first
	g.blocks = append(g.blocks, b)
	return nil
}

// read gives up each block once it has been read.
func (g *gathered) read(p []byte) (int, error) {
	n := copy(p[:min(len(p), g.size)], g.blocks[0][g.offset:])
	g.size -= n
	g.offset += n
	if g.offset == blockSize {
		blocks.Put(g.blocks[0])
		g.blocks[0], g.blocks, g.offset = nil, g.blocks[1:], 0
	}
	if g.size == 0 {
		return n, g.free()
	}
	return n, nil
}

func (g *gathered) free() error {
	for _, b := range g.blocks {
		blocks.Put(b)
	}
	reported := g.reported
	*g = gathered{onMemory: g.onMemory}
	if reported {
		return g.onMemory(0)
	}
	return nil
}
