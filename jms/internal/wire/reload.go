package wire

// Reloaded is the reply to a Reload. Each item is a line for people.
type Reloaded struct {
	// Refused has the mistakes for which the node has changed nothing. The rest is then empty.
	Refused      []string `msgpack:"refused,omitempty"`
	Changed      []string `msgpack:"changed,omitempty"`
	NeedsRestart []string `msgpack:"needs_restart,omitempty"`
	Undeclared   []string `msgpack:"undeclared,omitempty"`
	Warnings     []string `msgpack:"warnings,omitempty"`
	Disconnected int64    `msgpack:"disconnected,omitempty"`
}
