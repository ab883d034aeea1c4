package trust

import (
	"crypto/tls"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/skeinmq/skein/internal/duplex"
)

// A Registry holds the current Settings of one side (a listener or a dialler), and the open
// connections that were admitted under its settings.
//
// Invariant: every registered connection has been verified against the current settings, or
// a call of Replace is about to verify it.
type Registry struct {
	current atomic.Pointer[Settings] // stored under mu

	mu         sync.Mutex
	registered map[*Registration]struct{}
}

// NewRegistry returns a Registry whose first settings are s.
func NewRegistry(s Settings) *Registry {
	r := &Registry{registered: map[*Registration]struct{}{}}
	r.current.Store(&s)
	return r
}

// Current returns the settings for a handshake that begins now.
func (r *Registry) Current() *Settings { return r.current.Load() }

// ServerTLS returns a TLS configuration for a listener. Each handshake by that
// configuration uses the TLS settings that are current when the handshake begins.
func (r *Registry) ServerTLS() *tls.Config {
	first := r.Current().TLS
	if !duplex.HasCertificate(first) {
		return first
	}
	following := first.Clone()
	following.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		current := r.Current().TLS
		if current.GetConfigForClient != nil {
			if chosen, err := current.GetConfigForClient(hello); chosen != nil || err != nil {
				return chosen, err
			}
		}
		return current, nil
	}
	return following
}

// A Registration is an open connection's entry in a Registry.
type Registration struct {
	registry  *Registry
	handshake Handshake
	user      atomic.Pointer[string]
	end       func(cause error)
}

// Admit registers a connection whose handshake has succeeded. If the settings have been
// replaced since the handshake began, Admit first verifies the handshake against the
// current settings. If later settings do not trust the connection, Replace calls end with
// the cause. end must not block.
func (r *Registry) Admit(h Handshake, end func(cause error)) (*Registration, error) {
	reg := &Registration{registry: r, handshake: h, end: end}
	user := h.User
	for verifiedBy := h.Settings; ; {
		r.mu.Lock()
		current := r.Current()
		if current == verifiedBy {
			reg.user.Store(&user)
			r.registered[reg] = struct{}{}
			r.mu.Unlock()
			return reg, nil
		}
		r.mu.Unlock()
		var err error
		if user, err = current.verify(&h); err != nil {
			return nil, err
		}
		verifiedBy = current
	}
}

// User returns the user as whom the current settings admit the other side. On a nil
// Registration it returns "".
func (reg *Registration) User() string {
	if reg == nil {
		return ""
	}
	return *reg.user.Load()
}

// Release removes a connection that has ended from its Registry. On a nil Registration it
// does nothing.
func (reg *Registration) Release() {
	if reg != nil {
		reg.registry.remove(reg)
	}
}

func (r *Registry) remove(reg *Registration) (found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, found = r.registered[reg]
	delete(r.registered, reg)
	return found
}

// Replace makes s the current settings. It ends and logs each connection that s does not
// trust, and returns how many it ended. Calls must not overlap.
func (r *Registry) Replace(s Settings, log *slog.Logger) (ended int) {
	r.mu.Lock()
	r.current.Store(&s)
	open := slices.Collect(maps.Keys(r.registered))
	r.mu.Unlock()
	for _, reg := range open {
		user, err := s.verify(&reg.handshake)
		if err == nil {
			reg.user.Store(&user)
		} else if r.remove(reg) {
			log.Warn("ended a connection that is no longer trusted", "address", reg.handshake.Client.Address, "user", reg.User(), "cause", err)
			reg.end(err)
			ended++
		}
	}
	return ended
}
