// Package discovery finds peers by gossip, so that a program needs the address of only one of them.
//
// A member of a gossip group (see [Group]) can list and watch the members that are online, offer a
// service, and keep a socket connected to a service by name. A member that has a [jms.Node]
// advertises the queues and topics which that node stores. It also links the node to the nodes that
// store what it uses, and to no others. docs/discovery.md is the guide.
//
// Everything here is safe for use by many goroutines.
//
// The package owns the gossip, for which it uses hashicorp/memberlist, and the records that members
// exchange. Of Skein's public packages it imports jms and transport.
package discovery
