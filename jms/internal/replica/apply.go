package replica

import (
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/skeinmq/skein/jms/internal/store"
)

// applyBatch is how many bytes of writes the applier gathers into one batch.
const applyBatch = 512 << 10

// errReplaced says that a snapshot has overtaken the entries that are being applied.
var errReplaced = errors.New("the copy is being replaced")

// An applier writes committed entries to one copy. Nothing else writes to that copy.
type applier struct {
	*instance
	target *homeCopy
	at     position // including the entries in batch
	batch  store.Batch
	writes assembler
}

func (inst *instance) applyLoop() {
	a := new(applier)
	inst.mu.Lock()
	defer inst.mu.Unlock()
	for work := inst.applies.take(nil); work != nil; work = inst.applies.take(work) {
		if a.target != inst.copy {
			a = &applier{instance: inst, target: inst.copy, at: inst.copy.position}
		}
		if inst.restored <= a.at.Index {
			inst.applyingSince = inst.ticks
			inst.mu.Unlock()
			err := a.applyAll(work)
			inst.mu.Lock()
			inst.applyingSince = 0
			if !errors.Is(err, errReplaced) {
				inst.checkCopy(a.target, err)
			}
		}
		for _, msg := range work {
			inst.deliverResponses(msg.GetResponses())
		}
		inst.considerLeading()
	}
}

func (a *applier) applyAll(work []*pb.Message) error {
	for _, msg := range work {
		for _, e := range msg.GetEntries() {
			if err := a.apply(e); err != nil {
				return err
			}
		}
	}
	return a.flush(nil)
}

func (a *applier) apply(e *pb.Entry) error {
	if e.GetIndex() <= a.at.Index { // a snapshot has already brought the entry
		return nil
	}
	if err := a.writes.add(e, &a.batch, &a.at); err != nil {
		return err
	}
	switch {
	case e.GetType() != pb.EntryNormal:
		return a.changeReplicas(e)
	case a.batch.Size() >= applyBatch:
		return a.flush(nil)
	}
	return nil
}

// flush applies the batch to the copy. If the batch changes the table of replicas, changed is
// not nil, and flush calls it with the instance's lock held.
func (a *applier) flush(changed func()) error {
	a.at.save(&a.batch)
	if err := a.target.Apply(&a.batch); err != nil {
		return err
	}
	// The log records that an entry is committed only when another entry follows. Without this
	// sync, an idle replica set would restart with its old voters, and might need a voter that
	// is gone.
	if changed != nil {
		if err := a.target.Sync(); err != nil {
			return err
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.target.position, a.applyingSince = a.at, a.ticks
	if changed != nil {
		changed()
	}
	if a.term != nil {
		a.term.applied(a.at.Index)
	}
	return nil
}

func (a *applier) changeReplicas(e *pb.Entry) error {
	change := new(pb.ConfChangeV2)
	if err := proto.Unmarshal(e.GetData(), change); err != nil {
		return fmt.Errorf("%w: %w", errBadEntry, err)
	}
	next := a.target.table // an entry that ends a joint configuration keeps the table
	if len(change.GetContext()) > 0 {
		var err error
		if next, err = decode[table](change.GetContext()); err != nil {
			return err
		}
		next.Index = e.GetIndex()
	}

	var config *pb.ConfState
	a.mu.Lock()
	if a.restored < e.GetIndex() { // or else Raft has the snapshot's configuration, which is later
		a.drive(func() { config = a.node.ApplyConfChange(change) })
	}
	a.mu.Unlock()
	if config == nil {
		return errReplaced
	}
	saveTable(&a.batch, &next, config)
	return a.flush(func() {
		a.logChanges(&a.target.table, &next)
		a.target.table, a.target.config = next, config
		a.adoptTable(&next)
		a.publishStatus()
	})
}
