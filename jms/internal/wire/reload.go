package wire

// ReloadResult is the reply to a Reload. Each item of its lists is a line for people to read.
type ReloadResult struct {
	// Refused lists the mistakes because of which the node has changed nothing. If there are
	// any, the other fields are empty.
	Refused      []string `msgpack:"refused,omitempty"`
	Changed      []string `msgpack:"changed,omitempty"`
	NeedsRestart []string `msgpack:"needs_restart,omitempty"`
	Undeclared   []string `msgpack:"undeclared,omitempty"`
	Warnings     []string `msgpack:"warnings,omitempty"`
	Disconnected int64    `msgpack:"disconnected,omitempty"`
}
