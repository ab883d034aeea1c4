package replica

import "github.com/skeinmq/skein/jms/internal/store"

// Usage describes the replica's disk. Its Syncs are those of Raft's log, because a confirm
// waits for the log's syncs and never for the copy's. Its Room is the least of the rooms that
// a send must fit in: this replica's, the leader's and a majority's.
func (r *Replica) Usage() store.Usage {
	inst := r.current.Load()
	inst.mu.Lock()
	c, setRoom, logSize, stalled := inst.copy, inst.room.Load(), inst.log.Size(), inst.stalledFor()
	for _, p := range inst.peers {
		if inst.present(p) && p.status.Name == inst.announcer.latest.leader {
			setRoom = min(setRoom, p.status.Room)
		}
	}
	inst.mu.Unlock()

	var u store.Usage
	if c != nil {
		u = c.Usage()
	} else {
		u = store.DiskUsage(r.cfg.FS, r.cfg.Dir)
	}
	u.Used += logSize
	u.Room, u.Stalled, u.Syncs = min(u.Room, setRoom), stalled, r.logSyncs.Times()
	return u
}

// Usage describes the leader's disk.
func (t *Term) Usage() store.Usage { return t.instance.replica.Usage() }
