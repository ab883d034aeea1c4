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

// A Registry has one side's current Settings, and the connections that rely on them.
//
// Invariant: every Pass has been judged by the current settings, or Replace is about to judge it.
type Registry struct {
	current atomic.Pointer[Settings] // stored under mu

	mu         sync.Mutex
	registered map[*Registration]struct{}
}

// NewRegistry returns a Keeper whose first settings are s.
func NewRegistry(s Settings) *Registry {
	k := &Registry{registered: map[*Registration]struct{}{}}
	k.current.Store(&s)
	return k
}

// Current returns the settings for a handshake that begins now.
func (k *Registry) Current() *Settings { return k.current.Load() }

// ServerTLS returns a configuration for a listener, with which each handshake gets the
// current one.
func (k *Registry) ServerTLS() *tls.Config {
	first := k.Current().TLS
	if !duplex.HasCertificate(first) {
		return first
	}
	following := first.Clone()
	following.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		current := k.Current().TLS
		if current.GetConfigForClient != nil {
			if chosen, err := current.GetConfigForClient(hello); chosen != nil || err != nil {
				return chosen, err
			}
		}
		return current, nil
	}
	return following
}

// A Registration is an open connection's standing with a Keeper.
type Registration struct {
	registry  *Registry
	handshake Handshake
	user      atomic.Pointer[string]
	end       func(cause error)
}

// Admit takes in a connection whose handshake has succeeded. It judges the proof again if
// the settings have been replaced since that handshake began. Should later settings not trust
// the connection, end is called with the cause, and must not wait.
func (k *Registry) Admit(proof Handshake, end func(cause error)) (*Registration, error) {
	p := &Registration{registry: k, handshake: proof, end: end}
	user := proof.User
	for judgedBy := proof.Settings; ; {
		k.mu.Lock()
		current := k.Current()
		if current == judgedBy {
			p.user.Store(&user)
			k.registered[p] = struct{}{}
			k.mu.Unlock()
			return p, nil
		}
		k.mu.Unlock()
		var err error
		if user, err = current.verify(&proof); err != nil {
			return nil, err
		}
		judgedBy = current
	}
}

// User returns whom the current settings admit the other side as. P may be nil.
func (p *Registration) User() string {
	if p == nil {
		return ""
	}
	return *p.user.Load()
}

// Release says that the connection has ended. P may be nil.
func (p *Registration) Release() {
	if p != nil {
		p.registry.remove(p)
	}
}

func (k *Registry) remove(p *Registration) (found bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	_, found = k.registered[p]
	delete(k.registered, p)
	return found
}

// Replace makes s the current settings. It ends and logs the connections that s does not
// trust, and returns how many. Calls must not overlap.
func (k *Registry) Replace(s Settings, log *slog.Logger) (ended int) {
	k.mu.Lock()
	k.current.Store(&s)
	passes := slices.Collect(maps.Keys(k.registered))
	k.mu.Unlock()
	for _, p := range passes {
		user, err := s.verify(&p.handshake)
		if err == nil {
			p.user.Store(&user)
		} else if k.remove(p) {
			log.Warn("ended a connection that is no longer trusted", "address", p.handshake.Client.Address, "user", p.User(), "cause", err)
			p.end(err)
			ended++
		}
	}
	return ended
}
