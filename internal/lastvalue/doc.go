// Package lastvalue is the logic of a feed, with no I/O, clock or lock. A publisher has a
// [Store] of each topic's last value, and for each subscriber a [Cursor] that says what is
// still to be sent. A subscriber has a [Mirror], which turns what comes into updates.
// docs/feed-protocol.md describes the messages between them.
//
// All of it rests on one rule: a value is queued for a subscriber only while it is the
// topic's last. So a topic's values arrive in the order in which they were set, whether
// they come live, from a snapshot, or late. Some come twice and some never, and their
// versions show which.
//
// Of Skein it imports codec, socket, trie and zmtp.
package lastvalue
