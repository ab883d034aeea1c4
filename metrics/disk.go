package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/skeinmq/skein/jms"
	"github.com/skeinmq/skein/metrics/internal/collect"
)

var diskMeasures = []collect.Measure[*jms.DiskStats]{
	{Name: "skein_disk_size_bytes", Help: "Size of the file system that holds the node's directory.", Read: func(d *jms.DiskStats) float64 { return float64(d.SizeBytes) }},
	{Name: "skein_disk_free_bytes", Help: "Free space on that file system.", Read: func(d *jms.DiskStats) float64 { return float64(d.FreeBytes) }},
	{Name: "skein_disk_used_bytes", Help: "Size of the store's files, and of a replica's log.", Read: func(d *jms.DiskStats) float64 { return float64(d.UsedBytes) }},
	{Name: "skein_disk_room_bytes", Help: "Bytes of messages that can be stored before sends are refused.", Read: func(d *jms.DiskStats) float64 { return float64(d.RoomBytes) }},
	{Name: "skein_disk_full", Help: "1 while sends are refused for want of disk space, or are about to be.", Read: func(d *jms.DiskStats) float64 { return oneIf(d.Full) }},
	{Name: "skein_disk_stalled_seconds", Help: "How long the oldest write or sync under way has taken so far.", Read: func(d *jms.DiskStats) float64 { return d.StalledSeconds }},
}

// diskFamilies are the metrics of a node that has a directory.
type diskFamilies struct {
	space collect.Family[*jms.DiskStats]
	syncs *prometheus.Desc
}

func newDiskFamilies(owner prometheus.Labels) diskFamilies {
	return diskFamilies{
		space: collect.NewFamily(diskMeasures, owner),
		syncs: prometheus.NewDesc("skein_disk_sync_seconds", "Time of the syncs that confirms wait for: the store's, or those of a replica's log.", nil, owner),
	}
}

func (f diskFamilies) describe(out chan<- *prometheus.Desc) {
	f.space.Describe(out)
	out <- f.syncs
}

func (f diskFamilies) collect(out chan<- prometheus.Metric, disk *jms.DiskStats) {
	f.space.Emit(out, f.space.Read(disk))
	buckets := map[float64]uint64{}
	for _, b := range disk.Syncs.Buckets {
		buckets[b.Seconds] = b.Count
	}
	out <- prometheus.MustNewConstHistogram(f.syncs, disk.Syncs.Count, disk.Syncs.Seconds, buckets)
}
