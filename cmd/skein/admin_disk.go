package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/skeinmq/skein/jms"
)

type diskList jms.DiskStats

func fetchDisk(ctx context.Context, r remote) (fmt.Stringer, error) {
	stats, err := r.Stats(ctx)
	if err != nil {
		return nil, err
	}
	if stats.Disk == nil {
		return nil, errors.New("the node reports no disk: it keeps its messages in memory, or is of an older version")
	}
	return diskList(*stats.Disk), nil
}

func (d diskList) String() string {
	state, meanSync := "ok", "-"
	switch stalled := time.Duration(d.StalledSeconds) * time.Second; {
	case stalled > 0:
		state = fmt.Sprintf("a write has taken %v so far", stalled)
	case d.Full:
		state = "full"
	}
	if d.Syncs.Count > 0 {
		meanSync = fmt.Sprintf("%.2fms", 1000*d.Syncs.Seconds/float64(d.Syncs.Count))
	}
	t := newTable(">SIZE", ">FREE", ">USED", ">ROOM", ">SYNCS", ">MEAN SYNC", "STATE")
	t.add(d.SizeBytes, d.FreeBytes, d.UsedBytes, d.RoomBytes, d.Syncs.Count, meanSync, state)
	return t.String()
}
