package duplex

import (
	"errors"
	"net"
	"reflect"
)

// The user's transport, dialer or listener may return nil with no error. That would
// panic later, on a goroutine of the socket's, so this file makes an error of it.

var (
	errNoDialledConn  = errors.New("the transport's Dial returned no connection and no error: return one or the other")
	errNoAcceptedConn = errors.New("the listener's Accept returned no connection and no error: return one or the other")
	errNoListener     = errors.New("the transport's Listen returned no listener and no error: return one or the other")
	errNoAddr         = errors.New("the listener's Addr returned nil: return the address that peers dial")
)

// CheckDial takes the results of a Dial, and returns either a connection or an error.
func CheckDial(c net.Conn, err error) (net.Conn, error) { return checkConn(c, err, errNoDialledConn) }

// CheckListen takes the results of a Listen, and returns either a listener or an error.
// The listener has an address, and its Accept returns either a connection or an error.
func CheckListen(l net.Listener, err error) (net.Listener, error) {
	switch {
	case err != nil:
		return nil, err
	case IsNil(l):
		return nil, errNoListener
	}
	addr := l.Addr()
	if IsNil(addr) {
		return nil, errors.Join(errNoAddr, l.Close())
	}
	return checkedListener{l, addr}, nil
}

type checkedListener struct {
	net.Listener
	addr net.Addr
}

func (l checkedListener) Addr() net.Addr            { return l.addr }
func (l checkedListener) Accept() (net.Conn, error) { return checkAccept(l.Listener.Accept()) }

func checkAccept(c net.Conn, err error) (net.Conn, error) {
	return checkConn(c, err, errNoAcceptedConn)
}

func checkConn(c net.Conn, err, missing error) (net.Conn, error) {
	switch {
	case err != nil:
		return nil, err
	case IsNil(c):
		return nil, missing
	}
	return c, nil
}

// IsNil reports whether v is nil, or holds a nil pointer.
func IsNil(v any) bool {
	value := reflect.ValueOf(v)
	return v == nil || value.Kind() == reflect.Pointer && value.IsNil()
}
