package duplex

import (
	"crypto/tls"
	"net"
	"reflect"
)

// The user's listener may do TLS itself, and its connections must then not get a second
// layer of TLS. This file detects such TLS, even where a wrapper such as
// netutil.LimitListener hides it in an embedded field.

// A tlsSession is a *tls.Conn, or a connection with its methods.
type tlsSession interface {
	Handshake() error
	ConnectionState() tls.ConnectionState
}

// sessionOf returns the TLS session that c's bytes go through, or nil if it finds none.
func sessionOf(c net.Conn) tlsSession {
	for ; c != nil; c = embedded[net.Conn](c, "Conn") {
		if session, ok := find[tlsSession](c); ok {
			return session
		}
	}
	return nil
}

// holdsTLS reports whether some layer of c is a TLS session, or has a field that could hold
// one. It searches more widely than sessionOf, because a false positive only costs speed,
// while a false negative would put plaintext on the wire.
func holdsTLS(c net.Conn) bool {
	if _, ok := c.(tlsSession); ok {
		return true
	}
	if wrapper, ok := c.(interface{ NetConn() net.Conn }); ok && holdsTLS(wrapper.NetConn()) {
		return true
	}
	return fieldsHoldTLS(reflect.ValueOf(c))
}

// fieldsHoldTLS is holdsTLS for the fields of a struct, or of a pointer to one. It reads
// only embedded fields, since the connection's own lock may guard the others.
func fieldsHoldTLS(v reflect.Value) bool {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	if v.IsValid() && v.Type().Implements(tlsSessionType) {
		return true
	}
	v = reflect.Indirect(v)
	if v.Kind() != reflect.Struct {
		return false
	}
	for field, value := range v.Fields() {
		if field.Type.Implements(tlsSessionType) {
			return true
		}
		if field.Anonymous && embeddedHoldsTLS(value) {
			return true
		}
	}
	return false
}

func embeddedHoldsTLS(field reflect.Value) bool {
	if field.CanInterface() {
		if c, ok := reflect.TypeAssert[net.Conn](field); ok && !IsNil(c) {
			return holdsTLS(c)
		}
	}
	return fieldsHoldTLS(field)
}

var tlsSessionType = reflect.TypeFor[tlsSession]()

// IsTLSListener reports whether l is, or embeds, the result of tls.NewListener.
func IsTLSListener(l net.Listener) bool {
	for ; l != nil; l = embedded[net.Listener](l, "Listener") {
		if reflect.TypeOf(l) == reflect.TypeOf(tls.NewListener(nil, nil)) {
			return true
		}
	}
	return false
}

// embedded returns the T that a struct, or a pointer to one, embeds under name,
// or the zero T.
func embedded[T any](wrapper any, name string) (inner T) {
	v := reflect.Indirect(reflect.ValueOf(wrapper))
	if v.Kind() != reflect.Struct {
		return inner
	}
	if field, ok := v.Type().FieldByName(name); ok && field.Anonymous && len(field.Index) == 1 {
		inner, _ = reflect.TypeAssert[T](v.Field(field.Index[0]))
	}
	return inner
}
