package home

import (
	"sort"

	"github.com/skeinmq/skein/jms/internal/schema"
)

// A cohort is the messages that a queue had at one moment. Their numbers are below firstNew,
// until a retry, the end of a delay or a turn in a group gives one of them a new number.
type cohort struct {
	firstNew uint64
	// renumbered has those new numbers, in order.
	renumbered []numberRange
}

type numberRange struct{ from, to uint64 } // to is not in it

func (c *cohort) has(p schema.Position) bool {
	seq := p.Seq()
	if seq < c.firstNew {
		return true
	}
	i := sort.Search(len(c.renumbered), func(i int) bool { return c.renumbered[i].to > seq })
	return i < len(c.renumbered) && c.renumbered[i].from <= seq
}

// follow notes that a message has a new position, whose number is the highest so far.
func (c *cohort) follow(from, to schema.Position) {
	switch last := len(c.renumbered) - 1; {
	case !c.has(from):
	case last >= 0 && c.renumbered[last].to == to.Seq():
		c.renumbered[last].to++
	default:
		c.renumbered = append(c.renumbered, numberRange{to.Seq(), to.Seq() + 1})
	}
}
