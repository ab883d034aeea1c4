package home

import (
	"sort"

	"github.com/skeinmq/skein/jms/internal/schema"
)

// A moveScope is the set of messages that a queue had when a move began. Their sequence numbers
// are below firstNew, until a message is renumbered: by a retry, by the end of its delay, or by
// becoming the first of its message group.
//
// [backlog.Backlog.Predates] estimates the same set without keeping any state. A move needs the
// exact set: if it took a message that had left the queue and come back, the move might never
// end.
type moveScope struct {
	firstNew uint64
	// renumbered has the new numbers of those messages, in ascending order.
	renumbered []numberRange
}

type numberRange struct{ from, to uint64 } // from is included, and to is not

func (c *moveScope) has(p schema.Position) bool {
	seq := p.Seq()
	if seq < c.firstNew {
		return true
	}
	i := sort.Search(len(c.renumbered), func(i int) bool { return c.renumbered[i].to > seq })
	return i < len(c.renumbered) && c.renumbered[i].from <= seq
}

// follow notes that a message has been renumbered. The new number must be the highest so far.
func (c *moveScope) follow(from, to schema.Position) {
	switch last := len(c.renumbered) - 1; {
	case !c.has(from):
	case last >= 0 && c.renumbered[last].to == to.Seq():
		c.renumbered[last].to++
	default:
		c.renumbered = append(c.renumbered, numberRange{to.Seq(), to.Seq() + 1})
	}
}
