package wire

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMerge(t *testing.T) {
	op := func(kind Kind, consumer uint64, tags ...uint64) Op {
		return Op{Kind: kind, Consumer: consumer, Tags: tags}
	}
	confirm := func(stream string, seq uint64) Op { return Op{Kind: Confirm, Stream: stream, Seq: seq} }
	needy := Op{Kind: Ack, Consumer: 1, Tags: []uint64{2}, Needs: []Feature{"new"}}
	for name, c := range map[string]struct{ sent, want []Op }{
		"an acknowledgement takes the place of its own start": {
			[]Op{op(Start, 1, 1), op(Start, 1, 2), op(Ack, 1, 2), op(Start, 1, 3), op(Ack, 1, 3)},
			[]Op{op(Start, 1, 1), op(Ack, 1, 2, 3)},
		},
		"but not of another consumer's": {
			[]Op{op(Start, 2, 1), op(Ack, 1, 1)},
			[]Op{op(Start, 2, 1), op(Ack, 1, 1)},
		},
		"nor of one that must come before a release": {
			[]Op{op(Start, 1, 1), op(Release, 1), op(Ack, 1, 1)},
			[]Op{op(Start, 1, 1), op(Release, 1), op(Ack, 1, 1)},
		},
		"an operation keeps its needs to itself": {
			[]Op{op(Ack, 1, 1), needy, op(Ack, 1, 3)},
			[]Op{op(Ack, 1, 1), needy, op(Ack, 1, 3)},
		},
		"a confirm takes the place of the one just before it, in its own stream": {
			[]Op{confirm("a", 1), confirm("a", 4), confirm("b", 5), confirm("a", 6), {Kind: Refuse, Stream: "a"}, confirm("a", 7)},
			[]Op{confirm("a", 4), confirm("b", 5), confirm("a", 6), {Kind: Refuse, Stream: "a"}, confirm("a", 7)},
		},
	} {
		var queued []Op
		for _, next := range c.sent {
			if !Merge(queued, &next) {
				queued = append(queued, next)
			}
		}
		assert.Equal(t, c.want, queued, name)
	}
}
