package jms

import (
	"math"
	"slices"

	"github.com/anishathalye/porcupine"
)

// A line is a queue with many senders and one reader, which fetches nothing ahead and
// settles each message before it asks for the next. Nobody else can hold a message, so a
// line must behave as a plain first-in, first-out queue, whatever the replica set goes through.
//
// Messages are numbered in the order of their first deliveries. That is the only order in
// which such a queue can have taken them, so porcupine need not try the others.
type simLine struct{ sent, acked int }

type simLineOp struct {
	kind   simLineOpKind
	number int
}

type simLineOpKind int

const (
	lineSend simLineOpKind = iota
	lineDeliver
	lineAck
	lineEmpty
)

var simLineModel = porcupine.Model{
	Init: func() any { return simLine{} },
	Step: func(state, input, _ any) (bool, any) {
		line, op := state.(simLine), input.(simLineOp)
		isFirst := op.number == line.acked && line.acked < line.sent
		switch op.kind {
		case lineSend:
			return op.number == line.sent, simLine{line.sent + 1, line.acked}
		case lineDeliver:
			return isFirst, line
		case lineAck:
			return isFirst, simLine{line.sent, line.acked + 1}
		default:
			return line.acked == line.sent, line
		}
	},
}

// lineOperations returns a line's history for simLineModel.
//
// The line has been emptied, so the history shows which calls with an unknown outcome took
// effect: a send did if its message was delivered, and an ack did if its message never came
// again. Such a call may have taken effect at any time after it began. The rest are left
// out, and judgeMessage checks that none of those was confirmed.
func lineOperations(deliveries []simDelivery, line Destination, fates map[string]*simFate) (ops []porcupine.Operation) {
	add := func(kind simLineOpKind, number int, call simCall) {
		if call.outcome == simUnknown {
			call.ended = math.MaxInt64
		}
		ops = append(ops, porcupine.Operation{Input: simLineOp{kind, number}, Call: call.began, Return: call.ended})
	}
	numbers := map[string]int{}
	for _, d := range deliveries {
		f := fates[d.text]
		switch {
		case d.queue != line:
		case d.text == "":
			add(lineEmpty, 0, d.simCall)
		case f != nil && len(f.deliveries) > 0: // any other is a phantom
			if _, seen := numbers[d.text]; !seen {
				numbers[d.text] = len(numbers)
				add(lineSend, numbers[d.text], f.simCall)
			}
			add(lineDeliver, numbers[d.text], d.simCall)
			isLast := d.ended == f.deliveries[len(f.deliveries)-1].ended
			if d.ack != nil && (d.ack.outcome == simConfirmed || d.ack.outcome == simUnknown && isLast) {
				add(lineAck, numbers[d.text], *d.ack)
			}
		}
	}
	return ops
}

func (s *simulation) judgeLine(line Destination, fates map[string]*simFate) {
	ops := lineOperations(s.history.deliveries, line, fates)
	s.totals.add("operations checked by porcupine", len(ops))
	if porcupine.CheckOperations(simLineModel, ops) {
		return
	}
	kind := errSimOrder
	isEmpty := func(op porcupine.Operation) bool { return op.Input.(simLineOp).kind == lineEmpty }
	if porcupine.CheckOperations(simLineModel, slices.DeleteFunc(ops, isEmpty)) {
		kind = errSimFalseEmpty
	}
	s.fail(kind, "the history of %s is not linearizable", line)
}
