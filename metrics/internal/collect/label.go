package collect

import "strings"

const (
	// MaxLabels bounds the queues, the peers or the methods that have series of their
	// own in one collector.
	MaxLabels = 1000
	// Overflow is the label that all the others share, once MaxLabels is reached.
	Overflow = "~other"
)

// ValidLabel returns text as valid UTF-8, since Prometheus refuses any other label.
func ValidLabel(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
