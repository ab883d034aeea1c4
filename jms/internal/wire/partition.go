package wire

import (
	"cmp"
	"hash/crc32"
	"slices"

	"github.com/skeinmq/skein/codec"
)

// MaxPartitions bounds the partitions of one destination.
const MaxPartitions = 256

// A Key is what ties a message to one home of a [Keyed] destination.
type Key struct{ Group, ID string }

// KeyOf returns m's Key.
func KeyOf(m *codec.Message) Key { return Key{GroupOf(m), m.ID} }

// A Keyed is a destination whose messages cannot go to just any of its homes, because it keeps
// message groups in order, or remembers ids, or feeds a queue that does either.
type Keyed struct {
	Destination string `msgpack:"destination"`
	Groups      bool   `msgpack:"groups,omitempty"`
	IDs         bool   `msgpack:"ids,omitempty"`
	// Partitions has no homes until the destination's first message.
	Partitions Partitions `msgpack:"partitions"`
}

// KeyedDestinations returns the destinations in op.Keyed.
func (op *Op) KeyedDestinations() (destinations []string) {
	for _, k := range op.Keyed {
		destinations = append(destinations, k.Destination)
	}
	return destinations
}

// Equal reports whether two entries, either of which may be nil, send every message to
// the same home.
func (k *Keyed) Equal(other *Keyed) bool {
	if k == nil || other == nil {
		return k == other
	}
	return k.IDs == other.IDs && slices.Equal(k.Partitions.Homes, other.Partitions.Homes)
}

// Ties reports whether a message with this key must go to one particular home.
func (k *Keyed) Ties(key Key) bool { return key.Group != "" || k.IDs && key.ID != "" }

// HomeOf returns the home for a key that k ties, or "" if there are no partitions. If the key
// has both a message group and an id, the group decides, so that a queue can both order groups
// and remember ids.
func (k *Keyed) HomeOf(key Key) string {
	homes, text := k.Partitions.Homes, cmp.Or(key.Group, key.ID)
	switch {
	case len(homes) == 0:
		return ""
	case len(homes) == 1:
		return homes[0]
	}
	return homes[crc32.ChecksumIEEE([]byte(text))%uint32(len(homes))]
}

// Partitions divides the keys of a destination among its homes.
type Partitions struct {
	// Homes has the home of each partition. One node may have several.
	Homes []string `msgpack:"homes,omitempty"`
	// Version counts the changes since the keys were first divided. Since is the time of that
	// first division.
	Version uint64 `msgpack:"version,omitempty"`
	Since   Millis `msgpack:"since,omitempty"`
}

// Proposal returns the operation that offers p to a home of a destination.
func (p *Partitions) Proposal(destination string) Op {
	return Op{Kind: Partition, Destination: destination, Partitions: new(*p)}
}

// Outranks reports whether p takes the place of other. It does if it has had more changes, or
// as many changes and an earlier start. Every node gives the same answer, so all nodes agree
// in the end.
func (p *Partitions) Outranks(other *Partitions) bool {
	if len(p.Homes) == 0 || len(other.Homes) == 0 {
		return len(p.Homes) > 0
	}
	return cmp.Or(cmp.Compare(other.Version, p.Version), cmp.Compare(p.Since, other.Since), slices.Compare(p.Homes, other.Homes)) < 0
}

// Check returns why p cannot be used, or nil.
func (p *Partitions) Check() error {
	if len(p.Homes) == 0 || len(p.Homes) > MaxPartitions {
		return Invalid.Errorf("a destination has 1 to %d partitions, and %d were given", MaxPartitions, len(p.Homes))
	}
	for _, home := range p.Homes {
		if !ValidID(home) {
			return Invalid.Errorf("%.80q is not a node's id", home)
		}
	}
	return nil
}
