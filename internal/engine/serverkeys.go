package engine

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/skeinmq/skein/internal/mechanism"
	"github.com/skeinmq/skein/internal/trust"
	"github.com/skeinmq/skein/socket/security"
)

// A keySearch is a CURVE client's search for the server's key among the keys that the client
// trusts. HELLO is encrypted for one key, and a server with another key just hangs up, so each
// key takes a connection. For any other mechanism the search has no keys.
type keySearch struct {
	settings *trust.Settings
	endpoint string
	keys     []security.PublicKey
	at       int // the index of the key to try
}

// newKeySearch starts at the key that is the likeliest at e.
func (e *endpoint) newKeySearch() *keySearch {
	k := &keySearch{settings: e.s.settings(), endpoint: e.name}
	if client, ok := k.settings.Security.(security.CurveClient); ok {
		k.keys = mechanism.ServerKeys(client)
		k.at = likelyKeys.index(k.endpoint, k.keys)
	}
	return k
}

// key returns the server's key for the next handshake, or zero.
func (k *keySearch) key() security.PublicKey {
	if len(k.keys) == 0 {
		return security.PublicKey{}
	}
	return k.keys[k.at]
}

// record takes a handshake's outcome. It reports whether the key was the wrong one, and
// whether this connection was the first to find that out: another connection may have been
// trying the same key.
func (k *keySearch) record(err error) (missed, first bool) {
	switch {
	case len(k.keys) == 0:
	case err == nil:
		likelyKeys.set(k.endpoint, k.key())
	case errors.Is(err, security.ErrWrongServerKey):
		first = likelyKeys.skip(k.endpoint, k.keys, k.at)
		k.at = (k.at + 1) % len(k.keys)
		return true, first
	}
	return false, false
}

// exhausted explains the error of the last key, once every key has failed.
func (k *keySearch) exhausted(last error) error {
	if len(k.keys) == 1 {
		return last
	}
	return fmt.Errorf("the server holds none of the %d keys that this client trusts: add its public key to them: %w", len(k.keys), last)
}

// likelyKeys belongs to the process, since a socket may live too briefly to use a hint: a node
// makes a new socket for each connection. The hints only order the keys that a socket trusts,
// and never add to them.
var likelyKeys = keyHints{keys: map[string]security.PublicKey{}}

const maxKeyHints = 4096

// keyHints has, for each endpoint, the server key that last worked there. Once that key has
// failed, the hint is the next key to try, so that a search which is cut short does not start
// over.
type keyHints struct {
	mu   sync.Mutex
	keys map[string]security.PublicKey
}

func (h *keyHints) index(endpoint string, trusted []security.PublicKey) int {
	h.mu.Lock()
	defer h.mu.Unlock()
	return max(0, slices.Index(trusted, h.keys[endpoint]))
}

// skip moves on from a key that failed, unless another connection has done so.
// It reports whether it moved on.
func (h *keyHints) skip(endpoint string, trusted []security.PublicKey, failed int) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if max(0, slices.Index(trusted, h.keys[endpoint])) != failed {
		return false
	}
	h.store(endpoint, trusted[(failed+1)%len(trusted)])
	return true
}

func (h *keyHints) set(endpoint string, key security.PublicKey) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.store(endpoint, key)
}

func (h *keyHints) store(endpoint string, key security.PublicKey) {
	if _, known := h.keys[endpoint]; !known && len(h.keys) >= maxKeyHints {
		for other := range h.keys {
			delete(h.keys, other)
			break
		}
	}
	h.keys[endpoint] = key
}
