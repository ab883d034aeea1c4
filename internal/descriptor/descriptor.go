// Package descriptor keeps the connections that listeners accept from taking the
// file descriptors that the rest of the process needs: a store that cannot open
// a file stops its node. Every listener asks here about each new connection.
//
// Unix always gives out the lowest free descriptor. So the package does not count
// connections. It admits a connection if the connection's descriptor is below a ceiling.
// The descriptors above the ceiling then stay free for the rest of the process.
//
// It imports no other package of Skein.
package descriptor

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
)

const (
	// perStore is the most files that one store has open.
	perStore = 80
	// A sixteenth of the limit, within these bounds, is kept for dials and for
	// the rest of the program.
	minSpare, maxSpare = 32, 1024
	// forControl is how many descriptors only AdmitControl gives out.
	forControl = 16
)

// stores counts the stores that are open in this process.
var stores atomic.Int64

// ReserveStore reserves descriptors for one more store, until release is first called. One
// store's descriptors are reserved even while no store is open, since a store may open
// later.
func ReserveStore() (release func()) {
	stores.Add(1)
	return sync.OnceFunc(func() { stores.Add(-1) })
}

// AdmitClient returns an error if the process cannot spare the descriptor of conn, which
// has just been accepted. The caller must then close conn at once.
func AdmitClient(conn net.Conn) error { return admit(conn, forControl) }

// AdmitControl is AdmitClient for metrics and gossip, which must go on working
// when clients have taken all that they may.
func AdmitControl(conn net.Conn) error { return admit(conn, 0) }

func admit(conn net.Conn, margin int) error {
	number, limit, ok := locate(innermost(conn))
	if !ok || number < ceiling(limit, int(stores.Load()))-margin {
		return nil
	}
	return fmt.Errorf("the process may have %d open files, and those left are kept for storage and dials: raise the limit (ulimit -n) to admit more clients", limit)
}

// ceiling returns the lowest descriptor that no accepted connection may have.
// However low the limit, some connections are admitted.
func ceiling(limit, stores int) int {
	kept := max(stores, 1)*perStore + min(max(limit/16, minSpare), maxSpare)
	return max(limit-kept, limit/4+forControl)
}

// innermost returns the connection beneath layers such as TLS.
func innermost(conn net.Conn) net.Conn {
	for {
		wrapper, ok := conn.(interface{ NetConn() net.Conn })
		if !ok {
			return conn
		}
		conn = wrapper.NetConn()
	}
}
