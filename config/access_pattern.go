package config

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/skeinmq/skein/jms"
)

// A namePattern is "queue:" or "exchange:" and a regular expression, for the names that
// programs generate. Topics have no namePatterns, because a topic that matched could itself
// contain wildcards.
type namePattern string

func (p *namePattern) UnmarshalText(text []byte) error {
	kind, expression, _ := strings.Cut(string(text), ":")
	kind, expression = strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(expression)
	if kind != "queue" && kind != "exchange" || expression == "" {
		return errors.New(`write queue: or exchange: and then a regular expression, as in 'queue:.*\.replies'`)
	}
	if _, err := regexp.Compile(expression); err != nil {
		return fmt.Errorf("%.80q is no regular expression: %.120q", expression, strings.TrimPrefix(err.Error(), "error parsing regexp: "))
	}
	*p = namePattern(kind + ":" + expression)
	return nil
}

// matcher returns a function that reports whether the whole of a destination's name matches
// p.
func (p namePattern) matcher() func(jms.Destination) bool {
	kind, expression, _ := strings.Cut(string(p), ":")
	compiled := regexp.MustCompile(expression) // it has been compiled
	compiled.Longest()
	return func(d jms.Destination) bool {
		name, ofKind := strings.CutPrefix(string(d), kind+":")
		// No pattern matches the node's own queues, whose names start with ~, because those
		// hold messages that were sent to other destinations.
		return ofKind && name != "" && name[0] != '~' && compiled.FindString(name) == name
	}
}
