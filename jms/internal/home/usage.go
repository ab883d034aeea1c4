package home

import "github.com/skeinmq/skein/jms/internal/store"

// DiskUsage describes the Home's disk, if it has one. It does not wait for a turn.
func (h *Home) DiskUsage() (usage store.Usage, durable bool) {
	if h.cfg.Disk == nil {
		return store.Usage{}, false
	}
	return h.cfg.Disk.Usage(), true
}
