// Package discovery finds peers by gossip.
package discovery

import (
	"errors"
	"log/slog"

	"github.com/skeinmq/skein/jms"
)

// Config sets up a member.
type Config struct {
	Name, Bind, Advertise string
	Seeds                 []string
	Keys                  [][]byte
	Insecure              bool
	Node                  *jms.Node
	Endpoints             []string
	Status                string
	Logger                *slog.Logger
}

// A Group is one member's view of the others.
type Group struct{}

// Join starts a member.
func Join(Config) (*Group, error) { return nil, errors.ErrUnsupported }

// Addr returns the address that others use as a seed.
func (*Group) Addr() string { return "" }

// Close leaves the group.
func (*Group) Close() error { return nil }
