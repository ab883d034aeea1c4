package replica

import "github.com/skeinmq/skein/jms/internal/store"

// Usage describes the member's disk. Its syncs are those of Raft's log, since a confirm
// waits for those and never for the copy's. Its room is the least that a send must fit
// in: this member's, the leader's and a majority's.
func (r *Replica) Usage() store.Usage {
	m := r.current.Load()
	m.mu.Lock()
	c, setRoom, logSize, stalled := m.copy, m.room.Load(), m.log.Size(), m.stalledFor()
	for _, p := range m.peers {
		if m.present(p) && p.status.Name == m.news.latest.leader {
			setRoom = min(setRoom, p.status.Room)
		}
	}
	m.mu.Unlock()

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

// Usage is that of the leader's disk.
func (t *Term) Usage() store.Usage { return t.member.replica.Usage() }
