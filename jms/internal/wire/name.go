package wire

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/internal/wellknown"
)

// A destination is one of these prefixes and a name.
const (
	QueuePrefix    = "queue:"
	TopicPrefix    = "topic:"
	ExchangePrefix = "exchange:"
)

const (
	// MaxName bounds the bytes of a name or a routing key.
	MaxName = 255
	// Reserved starts the names that nodes generate.
	Reserved = "~"
	// DeadLetters is the queue that gets the dead letters of a queue that names no other place
	// for them.
	DeadLetters = wellknown.DeadLetters

	// OutboxPrefix starts the name of the outbox's queue for a destination.
	OutboxPrefix = Reserved + "outbox/"
	// LanePrefix starts the name under which Stats shows a lane: the part of an outbox's queue
	// that is bound to one home.
	LanePrefix = Reserved + "lane/"

	temporary = Reserved + "tmp."
	maxText   = 1 << 10
)

// Split returns the prefix and the name of a clean destination.
func Split(destination string) (prefix, name string) {
	i := strings.IndexByte(destination, ':') + 1
	return destination[:i], destination[i:]
}

// Clean returns a destination in the canonical form in which nodes compare it: with no outer
// spaces, its kind in lower case, and its accents composed.
func Clean(destination string) (string, error) {
	prefix, name := Split(destination)
	kind := prefix
	if kind != QueuePrefix && kind != TopicPrefix && kind != ExchangePrefix {
		kind = strings.ToLower(strings.TrimSpace(strings.TrimSuffix(prefix, ":"))) + ":"
	}
	if kind != QueuePrefix && kind != TopicPrefix && kind != ExchangePrefix {
		return "", Invalid.Errorf("destination %.80q: write queue:NAME, topic:NAME or exchange:NAME", destination)
	}
	clean, err := CleanName(name)
	switch {
	case err != nil:
		return "", Invalid.Errorf("destination %.80q: %v", destination, err)
	case hasKind(clean):
		return "", Invalid.Errorf("destination %.80q has two kinds: where a name is wanted, give only that", destination)
	case kind == prefix && clean == name:
		return destination, nil
	}
	return kind + clean, nil
}

func hasKind(name string) bool {
	prefix, _ := Split(name)
	return prefix == QueuePrefix || prefix == TopicPrefix || prefix == ExchangePrefix
}

// CleanName is Clean for a bare name.
func CleanName(name string) (string, error) {
	name = norm.NFC.String(strings.TrimSpace(name))
	switch {
	case name == "":
		return "", Invalid.Errorf("the name is empty")
	case len(name) > MaxName:
		return "", Invalid.Errorf("the name has %d bytes, and the limit is %d", len(name), MaxName)
	case !utf8.ValidString(name) || strings.ContainsFunc(name, unprintable):
		return "", Invalid.Errorf("the name holds a control character, or is not UTF-8")
	}
	return name, nil
}

// CleanTarget is Clean for a destination that a message is sent to.
func CleanTarget(destination string) (string, error) {
	destination, err := Clean(destination)
	prefix, name := Split(destination)
	switch _, isTemporary := ParseTemporary(destination); {
	case err != nil:
		return "", err
	case strings.HasPrefix(name, Reserved) && !isTemporary:
		return "", Invalid.Errorf("%s: names that start with %s are the node's own", destination, Reserved)
	case prefix == TopicPrefix && strings.ContainsAny(name, "*#"):
		for word := range strings.SplitSeq(name, ".") {
			if word == "*" || word == "#" {
				return "", Invalid.Errorf("%s: a message goes to one topic, so its name cannot have the wildcard %s", destination, word)
			}
		}
	}
	return destination, nil
}

// A Temporary is the name of a temporary destination, in parts. Such a destination is not
// announced, because its name tells which node stores it (Home) and which node may read it
// (Owner).
type Temporary struct{ Home, Owner, Unique string }

// Replies is the Unique of the one temporary queue that a node may have at another node. That
// queue lasts as long as its consumer.
const Replies = "replies"

// Name returns the destination's name.
func (t Temporary) Name() string { return temporary + t.Home + "." + t.Owner + "." + t.Unique }

// ParseTemporary reports whether a clean destination is temporary.
func ParseTemporary(destination string) (t Temporary, ok bool) {
	_, name := Split(destination)
	if name, ok = strings.CutPrefix(name, temporary); !ok {
		return t, false
	}
	t.Home, name, _ = strings.Cut(name, ".")
	t.Owner, t.Unique, ok = strings.Cut(name, ".")
	return t, ok
}

// Printable returns text cut to a modest length, with nothing in it that a
// terminal or a log would act on.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unprintable(r) {
			return utf8.RuneError
		}
		return r
	}, text[:min(len(text), maxText)])
}

func unprintable(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// ValidID reports whether id can be the id of a node or of a send stream. Such an id is safe
// to print, and to make part of a name.
func ValidID(id string) bool {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	return id != "" && len(id) <= 64 && strings.Trim(id, alphabet) == ""
}

// IsOutbox reports whether a queue is part of an outbox.
func IsOutbox(name string) bool {
	return strings.HasPrefix(name, OutboxPrefix) || strings.HasPrefix(name, LanePrefix)
}
