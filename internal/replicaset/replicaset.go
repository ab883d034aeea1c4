// Package replicaset has the rules for a replica set's size and its replicas' names. A node
// enforces them, and package config applies them earlier, to name the line of a mistake.
//
// It imports no other package of Skein.
package replicaset

import (
	"regexp"
	"strings"
)

// A replica set has from MinSize to MaxSize replicas.
const (
	MinSize = 3
	MaxSize = 7
)

// NameRule describes a valid name, for errors.
const NameRule = "1 to 64 letters, digits, hyphens or underscores"

var validName = regexp.MustCompile(`^[\w-]{1,64}$`)

// CleanName returns a replica's name in the form that replicas compare: trimmed, and in lower
// case. It does so even for a name that is not valid.
func CleanName(typed string) (name string, valid bool) {
	name = strings.TrimSpace(typed)
	return strings.ToLower(name), validName.MatchString(name)
}
