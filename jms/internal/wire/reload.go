package wire

// Reloaded is the reply to a Reload.
type Reloaded struct{}
