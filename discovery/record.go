package discovery

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/skeinmq/skein/jms"
)

const (
	maxMembers   = 1024
	maxName      = 255
	maxStatus    = 1 << 10
	maxEndpoints = 16
	maxServices  = 256
	maxRecord    = 1 << 20
	// maxMessage leaves room for the sender's name and stamp.
	maxMessage = maxRecord + 4<<10
)

// A stamp identifies the current version of a member's record. Only the stamp is gossiped, since
// gossip carries at most 512 bytes for a member. The record itself is fetched from its owner.
type stamp struct {
	// Life is random for each Join, and Version counts from 1 within it.
	Life    uint64 `json:"life"`
	Version uint64 `json:"version"`
}

func (s stamp) encode() []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, s.Life), s.Version)
}

func decodeStamp(meta []byte) (_ stamp, ok bool) {
	if len(meta) != 16 {
		return stamp{}, false
	}
	return stamp{binary.BigEndian.Uint64(meta), binary.BigEndian.Uint64(meta[8:])}, true
}

// A record is what a member says of itself. Its slices and its map are
// replaced and never changed, so copies may share them.
type record struct {
	Status    string            `json:"status,omitempty"`
	Services  map[string]string `json:"services,omitempty"`
	Node      string            `json:"node,omitempty"`
	Endpoints []string          `json:"endpoints,omitempty"`
	Homes     []jms.Destination `json:"homes,omitempty"`
	// Set is the id of the node's replica set, if the node is a replica.
	Set string `json:"set,omitempty"`
	// Calls are the ids of the nodes that this one needs and does not dial. They
	// are asked to dial it, or to keep the link that they dialled.
	Calls []string `json:"calls,omitempty"`
}

// A message goes from one member straight to another.
type message struct {
	From  string `json:"from"`
	Stamp stamp  `json:"stamp"`
	// Ask asks for the receiver's record.
	Ask bool `json:"ask,omitempty"`
	// Bye distinguishes a deliberate departure from a failure, which memberlist does not do.
	Bye    bool            `json:"bye,omitempty"`
	Record json.RawMessage `json:"record,omitempty"`
}

func (r *record) encode() ([]byte, error) {
	data, err := json.Marshal(r)
	if len(data) > maxRecord {
		return nil, fmt.Errorf("with %d homes the member's record has %d bytes, and the limit is %d", len(r.Homes), len(data), maxRecord)
	}
	return data, errors.Join(err, r.check())
}

// decodeRecord reads the record of the member at the address owner. It leaves out the endpoints
// that a member at the address self must not dial, and makes the others canonical.
func decodeRecord(data []byte, owner, self netip.Addr) (*record, error) {
	r := new(record)
	if err := json.Unmarshal(data, r); err != nil {
		return nil, err
	}
	if err := r.check(); err != nil {
		return nil, err
	}
	near, endpoints := sameMachine(owner, self), r.Endpoints
	r.Endpoints = nil
	for _, text := range endpoints {
		if e, ok := dialable(text, near); ok {
			r.Endpoints = append(r.Endpoints, e.String())
		}
	}
	for service, text := range r.Services {
		// An opaque endpoint has a user's scheme and no host:port, so its text does not
		// show whether it leads to this machine's own sockets. The node's endpoints above
		// may be opaque, because the linker asks the node's transport before it dials.
		// Follow has only a Connector, with no transport to ask. So a service at an opaque
		// endpoint is kept only if its member is on this machine.
		if e, ok := dialable(text, near); ok && (near || !e.opaque()) {
			r.Services[service] = e.String()
		} else {
			delete(r.Services, service)
		}
	}
	return r, nil
}

func (r *record) check() error {
	switch {
	case len(r.Endpoints) > maxEndpoints:
		return fmt.Errorf("there are %d endpoints, and the limit is %d", len(r.Endpoints), maxEndpoints)
	case len(r.Services) > maxServices:
		return fmt.Errorf("there are %d services, and the limit is %d", len(r.Services), maxServices)
	case len(r.Calls) > maxMembers:
		return fmt.Errorf("%d nodes are called, and the limit is %d", len(r.Calls), maxMembers)
	}
	for _, home := range r.Homes {
		if _, err := jms.ParseDestination(string(home)); err != nil {
			return err
		}
		if err := checkText("home", string(home), 2*maxName); err != nil {
			return err
		}
	}
	for service := range r.Services {
		if err := checkText("service", service, maxName); err != nil {
			return err
		}
	}
	return errors.Join(checkText("status", r.Status, maxStatus), checkText("node's id", r.Node, maxName), checkText("replica set's id", r.Set, maxName))
}

// checkText refuses what is too long, or what a terminal would act on.
func checkText(what, text string, limit int) error {
	if len(text) > limit {
		return fmt.Errorf("the %s has %d bytes, and the limit is %d", what, len(text), limit)
	}
	if !utf8.ValidString(text) || strings.ContainsFunc(text, func(r rune) bool {
		return unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
	}) {
		return fmt.Errorf("the %s holds a control character, or is not UTF-8", what)
	}
	return nil
}

// cleanText returns text with no outer spaces, and its accents composed.
func cleanText(what, text string, limit int) (string, error) {
	text = norm.NFC.String(strings.TrimSpace(text))
	return text, checkText(what, text, limit)
}

func cleanName(what, name string) (string, error) {
	if strings.TrimSpace(name) == "" {
		return "", fmt.Errorf("the %s is empty", what)
	}
	return cleanText(what, name, maxName)
}

func (r *record) equal(o *record) bool { return r.sameMember(o) && slices.Equal(r.Calls, o.Calls) }

// sameMember reports whether r and o agree in the fields that a Member shows.
func (r *record) sameMember(o *record) bool {
	return r == o || r.Status == o.Status && r.Node == o.Node && r.Set == o.Set && maps.Equal(r.Services, o.Services) &&
		slices.Equal(r.Endpoints, o.Endpoints) && slices.Equal(r.Homes, o.Homes)
}
