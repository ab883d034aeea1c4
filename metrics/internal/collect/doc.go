// Package collect has what metrics and rpcmetrics share: tables of metrics, the
// rules for labels, and the collector of a socket.
//
// Of Skein's packages it imports only socket, so that rpcmetrics links no node.
package collect
