package config

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/skeinmq/skein/internal/settings"
	"github.com/skeinmq/skein/internal/wellknown"
	"github.com/skeinmq/skein/jms"
)

// A conflict is a stored resource that would have to be deleted in order to take its
// declared settings. A node never deletes a resource by itself.
type conflict struct {
	at               place
	resource         string // as "skein admin delete" takes it
	clientID         string
	stored, declared settings.List
	queue            string // holds its messages; empty for an exchange

	// These are filled in by explainConflicts.
	dir      string
	peer     string // of a node that runs on after the refusal
	messages int64
}

// conflicts compares the resources that a node has stored with those that are about to be
// declared. The node's own refusal names only the first conflict, and not its settings.
func (d *document) conflicts(stored, wanted jms.Resources) (found []*conflict) {
	for _, n := range slices.Sorted(maps.Keys(stored.Queues)) {
		want, declared := wanted.Queues[n]
		// A node that has stored anything has a directory, and so is durable by default.
		if have, want := stored.Queues[n].Storage, cmp.Or(want.Storage, jms.Durable); declared && have != want {
			found = append(found, &conflict{
				at: d.Queues[name(n)].key("storage"), resource: string(jms.Queue(n)), queue: n,
				stored: settings.List{"storage", string(have)}, declared: settings.List{"storage", string(want)},
			})
		}
	}
	for _, n := range slices.Sorted(maps.Keys(stored.Exchanges)) {
		have := stored.Exchanges[n]
		want, declared := wanted.Exchanges[n]
		want.Kind, want.Storage = cmp.Or(want.Kind, jms.DirectExchange), cmp.Or(want.Storage, jms.Durable)
		if declared && (have.Kind != want.Kind || have.Storage != want.Storage) {
			found = append(found, &conflict{
				at: d.Exchanges[name(n)].place, resource: string(jms.Exchange(n)), stored: settings.OfExchange(have), declared: settings.OfExchange(want),
			})
		}
	}
	return append(found, d.subscriptionConflicts(stored.Subscriptions, wanted.Subscriptions)...)
}

// subscriptionConflicts is the part of conflicts for subscriptions. wanted must start with
// the file's own subscriptions, in their order.
func (d *document) subscriptionConflicts(stored, wanted []jms.Subscription) (found []*conflict) {
	byID := map[[2]string]jms.Subscription{}
	for _, s := range stored {
		byID[[2]string{s.ClientID, s.Name}] = s
	}
	for i, want := range wanted {
		want.ClientID, want.Name, want.Topic = cleanName(want.ClientID), cleanName(want.Name), cleanName(want.Topic)
		want.Selector = strings.TrimSpace(want.Selector)
		have, exists := byID[[2]string{want.ClientID, want.Name}]
		if !exists || have == want {
			continue
		}
		c := &conflict{
			resource: "subscription:" + have.Name, clientID: have.ClientID, queue: subscriptionQueue(have.ClientID, have.Name),
			stored: settings.OfSubscription(have), declared: settings.OfSubscription(want),
		}
		if i < len(d.Subscriptions) {
			c.at = d.Subscriptions[i].place
		}
		found = append(found, c)
	}
	return found
}

// subscriptionQueue returns what a node's statistics call a durable subscription.
func subscriptionQueue(clientID, name string) string {
	return wellknown.DurablePrefix + url.PathEscape(clientID) + "/" + name
}

// explainConflicts returns an error for each conflict.
func (s *Service) explainConflicts(ctx context.Context, conflicts []*conflict) error {
	dir, err := filepath.Abs(s.config.Dir)
	if err != nil {
		return err
	}
	stats, err := s.node.Admin(s.node.ID()).Stats(ctx)
	if err != nil {
		return err
	}
	messages := map[string]int64{}
	for _, q := range stats.Queues {
		messages[q.Name] = q.Messages
	}
	peer := s.config.Replicas[s.config.Replica]
	if s.hasStarted() { // this is a reload
		peer = cmp.Or(append([]string{peer}, s.node.Endpoints()...)...)
	}
	var errs []error
	for _, c := range conflicts {
		c.dir, c.peer, c.messages = dir, peer, messages[c.queue]
		errs = append(errs, c.at.wrap(c))
	}
	return report(errs...)
}

// Error describes the conflict, and ends with the command that resolves it, so that the
// command is easy to copy.
func (c *conflict) Error() string {
	command, loss := "skein admin delete "+shellWord(c.resource), "its bindings"
	if c.clientID != "" {
		command += " --client-id=" + shellWord(c.clientID)
	}
	saver, when, target := "get --dir", "while the node is stopped", "--dir "+shellWord(c.dir)
	if c.peer != "" {
		saver, when, target = "get", "and then reload", "--peer "+shellWord(c.peer)
	}
	if c.queue != "" {
		loss = fmt.Sprintf("its messages (%d now, which %s can save)", c.messages, saver)
	}
	return fmt.Sprintf("%s is stored with [%s], and cannot change to [%s]: declare it as it is stored, or delete it and %s %s: %s %s",
		c.resource, c.stored, c.declared, loss, when, command, target)
}

// Unwrap returns the error with which the node itself refuses a conflict.
func (c *conflict) Unwrap() error { return jms.ErrInUse }

var plainWord = regexp.MustCompile(`^[\w./:-]+$`)

// shellWord quotes text for a POSIX shell. What a terminal would not show is
// written as escapes.
func shellWord(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	if !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
	}
	var escaped strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&escaped, `\%03o`, b)
		} else {
			escaped.WriteByte(b)
		}
	}
	return "$'" + escaped.String() + "'"
}
