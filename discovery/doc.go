// Package discovery finds peers by gossip, so that a program needs the address
// of only one of them.
//
// A member of a [Group] can list and watch who is online, offer a service, and
// have a socket follow one by name. If it has a [jms.Node], it advertises that
// node's homes, and links it to the homes that it uses and to no others.
// docs/discovery.md is the guide.
//
// Everything here is safe for use by many goroutines.
//
// It owns the gossip, which is hashicorp/memberlist's, and the records that
// members exchange. Of Skein's public packages it imports jms and transport.
package discovery
