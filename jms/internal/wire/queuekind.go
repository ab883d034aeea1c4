package wire

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/internal/wellknown"
)

// These prefixes start the names of the queues of subscriptions.
const (
	DurablePrefix = wellknown.DurablePrefix
	SharedPrefix  = Reserved + "shared/"
	PrivatePrefix = Reserved + "private/"
)

// A QueueKind says what a queue is for. jms.QueueKind explains the values.
type QueueKind string

// The kinds of queue.
const (
	KindQueue     QueueKind = "queue"
	KindDurable   QueueKind = "durable subscription"
	KindShared    QueueKind = "shared subscription"
	KindPrivate   QueueKind = "private subscription"
	KindTemporary QueueKind = "temporary queue"
	KindOutbox    QueueKind = "outbox"
	KindLane      QueueKind = "outbox lane"
)

// OwnQueues maps the prefix of each kind of queue that a node generates to that kind.
var OwnQueues = map[string]QueueKind{
	DurablePrefix: KindDurable, SharedPrefix: KindShared, PrivatePrefix: KindPrivate,
	temporary: KindTemporary, OutboxPrefix: KindOutbox, LanePrefix: KindLane,
}

// KindOf returns the kind of the queue that Stats shows under a name.
func KindOf(name string) QueueKind {
	if strings.HasPrefix(name, Reserved) {
		for prefix, kind := range OwnQueues {
			if strings.HasPrefix(name, prefix) {
				return kind
			}
		}
	}
	return KindQueue
}

// IsSubscription reports whether k is the kind of a subscription's queue.
func (k QueueKind) IsSubscription() bool {
	return k == KindDurable || k == KindShared || k == KindPrivate
}

// maxListedName has room for a subscription's name, and its client id with every byte escaped.
const maxListedName = 5 * MaxName

// CleanListed is Clean for a destination that may also be any queue that Stats shows. The name
// of a queue that a node generates contains other names, and so may be longer than MaxName.
func CleanListed(destination string) (string, error) {
	prefix, name := Split(destination)
	name = norm.NFC.String(strings.TrimSpace(name))
	if len(name) > MaxName && len(name) <= maxListedName && KindOf(name) != KindQueue &&
		strings.EqualFold(strings.TrimSpace(prefix), QueuePrefix) && utf8.ValidString(name) && !strings.ContainsFunc(name, unprintable) {
		return QueuePrefix + name, nil
	}
	return Clean(destination)
}
