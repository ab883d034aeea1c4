// Package raftlog keeps a Raft log on disk: its entries, its term and vote, and a few bytes
// for its user, which are called the owner.
//
// The log is a sequence of numbered files, the segments. Each segment is a sequence of
// records, and each record's checksum covers all the records before it in its segment. So a
// segment that the log no longer needs can be overwritten, which makes a sync about twice as
// quick. A separate file, the sync record, says how far the log was synced. It tells damage
// from a write that a crash cut short.
//
// Every later version of Skein must read what this one writes. Of Skein it imports only the
// package store.
package raftlog
