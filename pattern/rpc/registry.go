package rpc

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/skeinmq/skein/internal/engine"
)

// Methods is a built-in method that lists a server's methods in order of name. A server has it
// if its [ServerConfig] sets ListMethods. Like any call, it goes through the server's
// interceptors.
var Methods = Method[struct{}, []MethodInfo]{Name: "rpc.Methods", Idempotent: true}

// MethodInfo describes one of a server's methods.
type MethodInfo struct {
	Name       string `msgpack:"name"`
	Kind       Kind   `msgpack:"kind"`
	Idempotent bool   `msgpack:"idempotent"`
	// Codec is the Name of the method's Codec, or "msgpack".
	Codec string `msgpack:"codec"`
}

// A handler is a method that a server has.
type handler struct {
	spec
	timing engine.HandlerTiming
	// serve runs a call. Unless it returns an error, it has set the reply's body.
	serve func(*incoming) error
}

// A registry finds a server's handlers by name.
type registry struct {
	mu     sync.RWMutex
	byName map[string]*handler
}

func (s *Server) register(method spec, hasFunc bool, serve func(*incoming) error) {
	if err := method.check(); err != nil {
		panic("rpc: " + err.Error())
	}
	r := &s.handlers
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case !hasFunc:
		panic(fmt.Sprintf("rpc: the handler of %q is nil", method.name))
	case strings.HasPrefix(method.name, reservedPrefix) && method.name != Methods.Name:
		panic(fmt.Sprintf("rpc: the name %q is reserved, since it starts with %q", method.name, reservedPrefix))
	case r.byName[method.name] != nil:
		panic(fmt.Sprintf("rpc: the server already has a method %q", method.name))
	case r.byName == nil:
		r.byName = make(map[string]*handler)
	}
	r.byName[method.name] = &handler{spec: method, serve: serve}
}

// find returns nil for a name that it does not have.
func (r *registry) find(name string) *handler {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return r.byName[name]
}

func (r *registry) list() (methods []MethodInfo) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for h := range maps.Values(r.byName) {
		methods = append(methods, MethodInfo{Name: h.name, Kind: h.kind, Idempotent: h.idempotent, Codec: h.codec.Name})
	}
	slices.SortFunc(methods, func(a, b MethodInfo) int { return strings.Compare(a.Name, b.Name) })
	return methods
}
