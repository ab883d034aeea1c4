package wire

// MoveOp has the fields of a MoveOut, a MoveIn and a Drain, and of their replies.
type MoveOp struct{}
