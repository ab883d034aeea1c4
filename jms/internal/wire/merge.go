package wire

const (
	// mergeDepth is how many queued operations Merge looks back over.
	mergeDepth = 8
	// Sends join only while the result stays far below MaxBytes.
	mergeItems = 256
	mergeBytes = 16 << 10
)

// Merge folds op into one of the operations that are queued before it, if that changes nothing
// for the receiver, and reports whether it did. In this way a busy link sends one control
// frame for hundreds of operations, and an idle link delays nothing.
func Merge(queued []Op, op *Op) bool {
	if len(op.Needs) > 0 {
		return false
	}
	if op.Kind == Send {
		return len(queued) > 0 && queued[len(queued)-1].mergeSend(op)
	}
	if op.Kind == Confirm {
		return len(queued) > 0 && queued[len(queued)-1].mergeConfirm(op)
	}
	if op.Kind == Ack && len(op.Tags) == 1 {
		// An acknowledgement says all that a start of the same delivery would.
		if start := findQueued(queued, Start, op); start != nil && len(start.Tags) > 0 && start.Tags[len(start.Tags)-1] == op.Tags[0] {
			start.Tags = start.Tags[:len(start.Tags)-1]
		}
	}
	q := findQueued(queued, op.Kind, op)
	if q != nil {
		q.Tags, q.Credit = append(q.Tags, op.Tags...), q.Credit+op.Credit
	}
	return q != nil
}

// findQueued returns a queued operation that op can be folded into, or nil. That operation is
// of the given kind, is for op's consumer, has room, and is followed only by operations that
// op may overtake.
func findQueued(queued []Op, kind Kind, op *Op) *Op {
	for i := len(queued) - 1; i >= max(0, len(queued)-mergeDepth) && op.commutes() && queued[i].commutes(); i-- {
		if q := &queued[i]; q.Kind == kind && q.Consumer == op.Consumer && len(q.Tags) < mergeItems {
			return q
		}
	}
	return nil
}

// commutes reports whether op may change places with other operations that commute.
func (op *Op) commutes() bool {
	return op.ID == 0 && len(op.Needs) == 0 && (op.Kind == Start || op.Kind == Ack || op.Kind == Credit)
}

func (op *Op) mergeSend(next *Op) bool {
	n := len(op.Payloads)
	if op.Kind != Send || len(op.Needs) > 0 || op.Stream != next.Stream || op.Seq+uint64(n) != next.Seq ||
		n == 0 || n >= mergeItems || len(op.Payloads[0]) > mergeBytes || next.Size() > mergeBytes {
		return false
	}
	op.Payloads = append(op.Payloads, next.Payloads...)
	return true
}

// mergeConfirm folds next into op. A confirm covers all the numbers up to its own, so the
// later number is enough.
func (op *Op) mergeConfirm(next *Op) bool {
	if op.Kind != Confirm || op.Stream != next.Stream || op.Seq > next.Seq || len(op.Repeats) >= mergeItems {
		return false
	}
	op.Seq, op.Repeats = next.Seq, append(op.Repeats, next.Repeats...)
	return true
}
