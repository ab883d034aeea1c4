package replica

import (
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/raftlog"
)

// An appendJob is work for the appender, which alone writes the log.
type appendJob struct {
	state raftlog.State
	// copy, if set, is a snapshot that takes the place of the member's copy and entries.
	copy      *homeCopy
	entries   []*pb.Entry
	responses []*pb.Message
	// compact, if set, is done in place of the rest.
	compact func() error
}

func (m *member) queueAppend(msg *pb.Message, mustSync bool) {
	job := appendJob{state: m.hard, entries: msg.GetEntries(), responses: msg.GetResponses()}
	if !raft.IsEmptySnap(msg.GetSnapshot()) {
		job.copy, m.received = m.received, nil
	}
	if mustSync || len(job.responses) > 0 { // or else only the commit index has moved
		m.appends.push(job)
	}
}

// appendLoop writes all that has gathered, with one sync, until the member ends.
func (m *member) appendLoop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for jobs := m.appends.take(nil); jobs != nil; jobs = m.appends.take(jobs) {
		m.appendingSince = m.ticks
		m.mu.Unlock()
		err := m.writeJobs(jobs)
		m.mu.Lock()
		m.appendingSince = 0
		if err != nil {
			m.fail(err)
			return
		}
		for i := range jobs {
			m.answer(jobs[i].responses)
		}
	}
}

func (m *member) writeJobs(jobs []appendJob) error {
	for i := range jobs {
		var err error
		switch job := &jobs[i]; {
		case job.compact != nil:
			err = job.compact()
		case job.copy != nil:
			err = m.install(job)
		default:
			err = m.log.Append(job.state, job.entries)
		}
		if err != nil {
			return err
		}
	}
	if !slices.ContainsFunc(jobs, func(job appendJob) bool { return len(job.entries) > 0 }) {
		return m.log.Sync() // which has nothing to write, and would flatter the disk
	}
	return m.replica.logSyncs.Measure(m.log.Sync)
}

// install makes a snapshot the member's copy. One record of the log decides that, so a
// crash leaves the old copy with the old entries, or the new one with none.
func (m *member) install(job *appendJob) error {
	c, self := job.copy, m.self
	self.Generation = c.generation
	if err := m.log.Append(job.state, nil); err != nil {
		return err
	}
	if err := m.log.Reset(c.position.Index, c.position.Term, encode(&self)); err != nil {
		return err
	}
	m.replica.snapshots.Add(1)
	m.cfg.Logger.Info("received a copy of the home", "entry", c.position.Index)

	m.mu.Lock()
	old := m.copy
	m.copy, m.self.Generation = c, c.generation
	delete(m.staged, c)
	m.learn(&c.table)
	m.publishStatus()
	m.mu.Unlock()
	if old != nil {
		m.running.Go(func() { m.check(m.replica.dir.dropCopy(old)) })
	}
	return m.log.Append(job.state, job.entries)
}
