package jms

import "github.com/skeinmq/skein/jms/internal/wire"

// DiskStats describes the disk that holds a node's directory.
type DiskStats struct {
	// SizeBytes and FreeBytes are the file system's. SizeBytes is 0 if the system cannot tell, and
	// the disk then counts as unlimited.
	SizeBytes int64 `json:"size_bytes"`
	FreeBytes int64 `json:"free_bytes"`
	// UsedBytes is the size of the store's files and, at a replica, of its log.
	UsedBytes int64 `json:"used_bytes"`
	// RoomBytes is how many more bytes of messages can be stored before sends fail with [ErrDiskFull].
	// At a replica it is the least of the replica's own room, the leader's room, and the room that
	// a majority has.
	RoomBytes int64 `json:"room_bytes"`
	// Full says that sends are being refused, or are about to be: RoomBytes is under 16 MiB or,
	// on a disk of less than 1 GiB, under a sixty-fourth of the disk.
	Full bool `json:"full"`
	// StalledSeconds is how long the oldest write or sync under way has taken so far.
	StalledSeconds float64 `json:"stalled_seconds"`
	// Syncs describes the syncs that confirms wait for: those of the store or, at a replica, those
	// of its log.
	Syncs SyncStats `json:"syncs"`
}

// SyncStats is a histogram of how long a disk's syncs have taken since the node started.
type SyncStats struct {
	Count uint64 `json:"count"`
	// Seconds is the total time of all the syncs.
	Seconds float64 `json:"seconds"`
	// Buckets is in ascending order, and each bucket includes the buckets before it.
	Buckets []SyncBucket `json:"buckets"`
}

// A SyncBucket counts the syncs that took at most Seconds.
type SyncBucket struct {
	Seconds float64 `json:"seconds"`
	Count   uint64  `json:"count"`
}

func diskStatsFromWire(w *wire.DiskStats) *DiskStats {
	if w == nil {
		return nil
	}
	s := &DiskStats{
		SizeBytes: w.Size, FreeBytes: w.Free, UsedBytes: w.Used, RoomBytes: w.Room, Full: w.Full, StalledSeconds: w.Stalled,
		Syncs: SyncStats{Count: w.Syncs.Count, Seconds: w.Syncs.Seconds, Buckets: []SyncBucket{}},
	}
	for _, b := range w.Syncs.Buckets {
		s.Syncs.Buckets = append(s.Syncs.Buckets, SyncBucket(b))
	}
	return s
}
