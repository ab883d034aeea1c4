// Package lastvalue is the logic of a feed, with no I/O, clock or lock. A publisher has a
// [Store] of each topic's last value, and for each subscriber a [Cursor] that says what is
// still to be sent. A subscriber has a [Mirror], which turns the publisher's messages into
// updates. docs/feed-protocol.md describes those messages.
//
// All of it rests on one rule: a value is queued for a subscriber only while it is the topic's
// last value. So a topic's values arrive in the order in which they were set, whether they
// come live, from a snapshot, or deferred. Some values come twice and some never come, and
// their versions show which.
//
// A topic's birth is the number that the publisher gave it when it was created. A topic that
// is deleted and set again has a new birth. An epoch is one life of a publisher.
//
// Of Skein it imports codec, socket, trie and zmtp.
package lastvalue
