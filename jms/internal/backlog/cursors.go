package backlog

import "github.com/skeinmq/skein/jms/internal/schema"

// Cursors has a sequence number for each band. In the zero value they are all zero.
type Cursors struct {
	first [schema.Bands]uint64
	more  []uint64
}

// At returns a band's cursor.
func (c *Cursors) At(band int) uint64 {
	switch {
	case band < schema.Bands:
		return c.first[band]
	case band-schema.Bands < len(c.more):
		return c.more[band-schema.Bands]
	}
	return 0
}

// Set sets a band's cursor.
func (c *Cursors) Set(band int, seq uint64) {
	if band < schema.Bands {
		c.first[band] = seq
		return
	}
	for schema.Bands+len(c.more) <= band {
		c.more = append(c.more, 0)
	}
	c.more[band-schema.Bands] = seq
}

// Pass moves the cursor of p's band past p.
func (c *Cursors) Pass(p schema.Position) { c.Set(p.Band(), p.Seq()+1) }

// Rewind moves the cursor of p's band back to p, if the cursor is past p.
func (c *Cursors) Rewind(p schema.Position) { c.Set(p.Band(), min(c.At(p.Band()), p.Seq())) }
