// Package schema is the format of a node's keys and records, version 3. Every
// later version of Skein must read what it writes.
//
// Format 2 is a part of this one. It lacks the further bands, the routes and causes of
// dead letters, the sizes of bodies, bindings between exchanges, refusals in a Progress, gaps
// among a group's members, and the records of moves and drains.
//
// It also reads format 1, which differs in three ways. A record held its
// envelope, so a message that moved was written again; such a record stays as it
// is until its message moves or is removed. A lane was a queue; the home
// converts those when it opens. A stream's progress did not name its sender;
// such a record is used for as long as its stream lasts.
//
// Of Skein it imports only codec, and the packages store and wire.
package schema
