// Package schema is the format of a node's keys and records, version 3. Every later version of
// Skein must be able to read what this version writes.
//
// Format 2 is a subset of format 3. It lacks the further bands, the routes and causes of dead
// letters, the sizes of bodies, bindings between exchanges, refusals in a Progress, gaps in a
// message group's list, and the records of moves and drains.
//
// The package also reads format 1, which differs in three ways:
//
//   - A record held its envelope, so a message that moved was written again. Such a record
//     stays as it is until its message moves or is removed.
//   - A lane was a queue. The home converts such lanes when it opens.
//   - A send stream's progress did not name its sender. Such a record is used for as long as
//     its send stream lasts.
//
// Of Skein it imports only codec, and the packages store and wire.
package schema
