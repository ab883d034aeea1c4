package wire

const (
	// mergeDepth is how far back an operation looks for one to join.
	mergeDepth = 8
	// Sends join only while the result stays far below MaxBytes.
	mergeItems = 256
	mergeBytes = 16 << 10
)

// Merge folds op into one of the operations that are queued before it, if that
// changes nothing for the receiver, and reports whether it did. A busy link so
// pays for one control frame in hundreds, and an idle one waits for nothing.
func Merge(queued []Op, op *Op) bool {
	if len(op.Needs) > 0 {
		return false
	}
	if op.Kind == Send {
		return len(queued) > 0 && queued[len(queued)-1].mergeSend(op)
	}
	for i := len(queued) - 1; i >= max(0, len(queued)-mergeDepth) && op.commutes() && queued[i].commutes(); i-- {
		if q := &queued[i]; q.Kind == op.Kind && q.Consumer == op.Consumer && len(q.Tags) < mergeItems {
			q.Tags, q.Credit = append(q.Tags, op.Tags...), q.Credit+op.Credit
			return true
		}
	}
	return false
}

// commutes reports whether op may change places with others that do.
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
