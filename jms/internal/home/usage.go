package home

import "github.com/skeinmq/skein/jms/internal/store"

// DiskUsage describes the Home's disk. durable is false if the Home has none. DiskUsage does
// not take the Home's lock, so it never waits for a turn.
func (h *Home) DiskUsage() (usage store.Usage, durable bool) {
	if h.cfg.Disk == nil {
		return store.Usage{}, false
	}
	return h.cfg.Disk.Usage(), true
}
