package replica

import (
	"fmt"
	"slices"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/tracker"

	"github.com/skeinmq/skein/internal/grace"
)

// How much of the log is kept, in segments.
const (
	// Every replica keeps keptSegments, for the followers that it may come to lead.
	keptSegments = 2
	// A leader keeps the entries that a follower lacks, up to a limit. Beyond the limit the
	// follower gets a snapshot. The limit is higher for a follower that is present, because
	// that follower is catching up.
	keptForAbsent  = 32
	keptForPresent = 512
	// The copy must be synced before any segment is removed, so segments are removed
	// compactionStep at a time.
	compactionStep = 4
	maxLogFiles    = 10
)

const (
	upkeepEvery = 100 * time.Millisecond
	// The log's sync record is flushed, and the directory is checked, once in slowUpkeepEvery
	// rounds of upkeep.
	slowUpkeepEvery = 5

	// A scrub reads scrubStep bytes, and rests for scrubRest.
	scrubStep  = 2 << 20
	scrubRest  = 50 * time.Millisecond
	scrubEvery = 24 * time.Hour
)

func (inst *instance) upkeepLoop() {
	for round := 1; grace.Sleep(inst.ctx, upkeepEvery) == nil; round++ {
		if round%slowUpkeepEvery == 0 {
			inst.check(inst.log.FlushSyncRecord())
			inst.checkDirectory()
			inst.deleteDamaged()
		}
		inst.compact()
	}
}

// compact removes from the log the entries that the copy has, and that no other replica is
// expected to need.
func (inst *instance) compact() {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	c := inst.copy
	if c == nil || len(inst.staged) > 0 {
		return
	}
	index, step, files := c.position.Index, 1, 0
	if c.Room().New >= 0 { // or else the room is needed more
		index, step, files = min(index, inst.needed()), compactionStep, maxLogFiles
	}
	if inst.log.Removable(index) < step {
		return
	}
	inst.mu.Unlock()
	err := c.Sync()
	inst.mu.Lock()
	inst.checkCopy(c, err)
	if err == nil {
		inst.appends.push(appendJob{compact: func() error { return inst.log.Compact(index, files) }})
	}
}

// needed returns the index after which the entries should be kept.
func (inst *instance) needed() uint64 {
	index := inst.log.Behind(keptSegments)
	if !inst.leads() {
		return index
	}
	base, _ := inst.log.Bounds()
	inst.node.WithProgress(func(id uint64, _ raft.ProgressType, p tracker.Progress) {
		has, limit := p.Next-1, keptForAbsent // what it is being asked for, or is being sent a snapshot of
		if p.State == tracker.StateReplicate {
			has = p.Match
		}
		if inst.present(inst.peerFor(id)) {
			limit = keptForPresent
		}
		if has >= max(base, inst.log.Behind(limit)) {
			index = min(index, has)
		}
	})
	return index
}

// checkDirectory ends an instance whose files have been deleted while it runs. The files that
// it has open would still accept writes, and would keep none of them.
func (inst *instance) checkDirectory() {
	if dir := inst.replica.dir; !dir.has(replicaName) {
		inst.fail(fmt.Errorf("%s has been deleted", dir.path(replicaName)))
	}
}

// deleteDamaged deletes the files that were set aside, once the replica votes again.
func (inst *instance) deleteDamaged() {
	inst.mu.Lock()
	repaired := inst.lost && inst.hasVote() && inst.announcer.latest.Term != 0
	inst.lost = inst.lost && !repaired
	inst.mu.Unlock()
	if dir := inst.replica.dir; repaired {
		inst.check(dir.FS.RemoveAll(dir.path(damagedName)))
	}
}

// scrubLoop reads the whole copy, at the start and then daily. A follower reads nothing
// otherwise, so damage to its copy would come to light only when the replica set needed the
// copy most.
func (inst *instance) scrubLoop() {
	for wait := scrubRest; grace.Sleep(inst.ctx, wait) == nil; wait = scrubEvery {
		inst.mu.Lock()
		c := inst.copy
		inst.mu.Unlock()
		if c != nil {
			err := inst.scrub(c)
			inst.mu.Lock()
			inst.checkCopy(c, err)
			inst.mu.Unlock()
		}
	}
}

func (inst *instance) scrub(c *homeCopy) error {
	const keyCost = 64
	for from := firstKey; from != nil && grace.Sleep(inst.ctx, scrubRest) == nil; {
		var next []byte
		read := 0
		if err := c.scan(from, func(key, value []byte) bool {
			if read >= scrubStep {
				next = slices.Clone(key)
			}
			read += keyCost + len(value)
			return next == nil
		}); err != nil {
			return err
		}
		from = next
	}
	return nil
}
