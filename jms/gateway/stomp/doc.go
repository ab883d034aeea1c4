// Package stomp speaks STOMP for a node. A [Listener] lets stock clients, and
// browsers, use the node's queues and topics. A [Bridge] exchanges messages with
// a broker such as ActiveMQ.
//
// docs/stomp.md and docs/bridges.md are the guides. The listener gives each
// client a session (see jms/internal/session), and the bridge uses only the public API
// of package jms.
package stomp
