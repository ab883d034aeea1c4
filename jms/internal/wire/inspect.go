package wire

// Inspection has the fields of the operations that look into a node's queues and group.
type Inspection struct{}
