package wire

// DiskStats describes the disk of a node's directory. jms.DiskStats explains the fields.
type DiskStats struct {
	Size    int64     `msgpack:"size,omitempty"`
	Free    int64     `msgpack:"free,omitempty"`
	Used    int64     `msgpack:"used,omitempty"`
	Room    int64     `msgpack:"room,omitempty"`
	Full    bool      `msgpack:"full,omitempty"`
	Stalled float64   `msgpack:"stalled_seconds,omitempty"`
	Syncs   SyncStats `msgpack:"syncs"`
}

// SyncStats is a histogram of how long syncs took.
type SyncStats struct {
	Count   uint64       `msgpack:"count,omitempty"`
	Seconds float64      `msgpack:"seconds,omitempty"`
	Buckets []SyncBucket `msgpack:"buckets,omitempty"`
}

// A SyncBucket counts the syncs that took at most so many seconds.
type SyncBucket struct {
	Seconds float64 `msgpack:"seconds"`
	Count   uint64  `msgpack:"count,omitempty"`
}
