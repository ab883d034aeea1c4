package replica

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/raftlog"
)

// An appendJob is work for the appender, the only goroutine that writes the log.
type appendJob struct {
	state raftlog.State
	// copy, if set, is a snapshot that takes the place of the replica's copy and entries.
	copy      *homeCopy
	entries   []*pb.Entry
	responses []*pb.Message
	// compact, if set, is the whole job, and the other fields are unused.
	compact func() error
}

func (inst *instance) queueAppend(msg *pb.Message, mustSync bool) {
	job := appendJob{state: inst.hard, entries: msg.GetEntries(), responses: msg.GetResponses()}
	if !raft.IsEmptySnap(msg.GetSnapshot()) {
		job.copy, inst.received = inst.received, nil
	}
	if mustSync || len(job.responses) > 0 { // otherwise only the commit index has moved
		inst.appends.push(job)
	}
}

// appendLoop runs the appender until the instance ends. Each round writes all the jobs that
// have gathered, with one sync.
func (inst *instance) appendLoop() {
	inst.mu.Lock()
	defer inst.mu.Unlock()
	for jobs := inst.appends.take(nil); jobs != nil; jobs = inst.appends.take(jobs) {
		inst.appendingSince = inst.ticks
		inst.mu.Unlock()
		err := inst.writeJobs(jobs)
		inst.mu.Lock()
		inst.appendingSince = 0
		if err != nil {
			inst.fail(err)
			return
		}
		for i := range jobs {
			inst.deliverResponses(jobs[i].responses)
		}
	}
}

func (inst *instance) writeJobs(jobs []appendJob) error {
	for i := range jobs {
		var err error
		switch job := &jobs[i]; {
		case job.compact != nil:
			err = job.compact()
		case job.copy != nil:
			err = inst.install(job)
		default:
			err = inst.log.Append(job.state, job.entries)
		}
		if err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(jobs, func(job appendJob) bool { return len(job.entries) > 0 }) {
		return inst.log.Sync() // not measured: it has nothing to write, and would make the disk look faster than it is
	}
	return inst.replica.logSyncs.Measure(inst.log.Sync)
}

// install makes a snapshot the replica's copy. A single record of the log makes the switch, so
// a crash leaves either the old copy with the old entries, or the new copy with none.
func (inst *instance) install(job *appendJob) error {
	c, self := job.copy, inst.self
	self.Generation = c.generation
	if err := inst.log.Append(job.state, nil); err != nil {
		return err
	}
	if err := inst.log.Reset(c.position.Index, c.position.Term, encode(&self)); err != nil {
		return err
	}
	inst.replica.snapshots.Add(1)
	inst.cfg.Logger.Info("received a copy of the home", "entry", c.position.Index)

	inst.mu.Lock()
	old := inst.copy
	inst.copy, inst.self.Generation = c, c.generation
	delete(inst.staged, c)
	inst.adoptTable(&c.table)
	inst.publishStatus()
	inst.mu.Unlock()
	if old != nil {
		inst.running.Go(func() { inst.check(inst.replica.dir.deleteCopy(old)) })
	}
	return inst.log.Append(job.state, job.entries)
}
