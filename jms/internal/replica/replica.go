package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Replica is a node's part in a replica set. It runs one instance at a time. When its files
// must be replaced, as at the founding or after damage, it ends the instance and starts
// another.
type Replica struct {
	cfg  Config
	dir  directory
	lock io.Closer

	current atomic.Pointer[instance]
	// These counters cover all the Replica's instances.
	leaderChanges, snapshots, repairs atomic.Uint64
	logSyncs                          store.SyncMeter

	ctx      context.Context // ends on Close
	stop     context.CancelFunc
	done     chan struct{}
	closeErr error
}

// The causes for which an instance ends and the Replica starts another.
var (
	errFounding = errors.New("the replica is to found its replica set")
	errRetired  = errors.New("the replica set no longer counts this replica's copy")
)

// A damageError says that the replica's own files are damaged.
type damageError struct{ error }

func (e damageError) Unwrap() error { return e.error }

// asDamage marks an error from the replica's log or copy as a damageError, if it reports
// damage. It is not for a record that the home cannot decode: every replica has that same
// record, so none of them may discard its copy over it.
func asDamage(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		return damageError{err}
	}
	return err
}

// Open opens a replica's directory. The replica does nothing until Start.
func Open(cfg Config) (*Replica, error) {
	cfg.Machine = cfg.withDefaults(cfg.Logger)
	lock, err := store.Claim(cfg.FS, cfg.Dir)
	if err != nil {
		return nil, err
	}
	r := &Replica{cfg: cfg, dir: directory{cfg.Machine, cfg.Dir}, lock: lock, done: make(chan struct{})}
	if err := r.openInstance(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r, nil
}

func (r *Replica) openInstance() error {
	files, err := r.dir.open(r.cfg.Name)
	if errors.As(err, new(damageError)) {
		if err = r.setAside(err); err == nil {
			files, err = r.dir.open(r.cfg.Name)
		}
	}
	if err != nil {
		return err
	}
	inst, err := newInstance(r, files)
	if err != nil {
		return errors.Join(err, files.close())
	}
	r.current.Store(inst)
	return nil
}

func (r *Replica) setAside(damage error) error {
	r.repairs.Add(1)
	r.cfg.Logger.Error("this replica's copy is damaged: it will get a new one from the leader", "cause", damage, "moved_to", r.dir.path(damagedName))
	return r.dir.setAside()
}

// Start runs the replica until Close.
func (r *Replica) Start() {
	go func() {
		defer close(r.done)
		for r.closeErr == nil && r.runInstance() {
			r.closeErr = r.openInstance()
		}
		if r.closeErr != nil {
			r.cfg.Failed(r.closeErr)
		}
	}()
}

// runInstance runs the current instance to its end, and reports whether another is to follow.
func (r *Replica) runInstance() (again bool) {
	inst := r.current.Load()
	inst.start()
	select {
	case <-inst.ctx.Done():
	case <-r.ctx.Done():
		inst.prepareToStop()
	}
	inst.stop()

	cause := context.Cause(inst.ctx)
	switch {
	case errors.Is(cause, errFounding):
		r.closeErr = errors.Join(r.dir.found(&inst.files, inst.founding, r.cfg.NewHomeID), inst.close())
	case errors.Is(cause, errRetired):
		r.cfg.Logger.Warn("the replica set no longer counts this replica's copy: it will get a new one from the leader")
		r.closeErr = errors.Join(inst.close(), r.dir.discard())
	case errors.As(cause, new(damageError)):
		_ = inst.close() // its error would be the same damage
		r.closeErr = r.setAside(cause)
	case errors.Is(cause, net.ErrClosed):
		r.closeErr = inst.close()
	default:
		_ = inst.close() // the cause says more
		r.closeErr = fmt.Errorf("replica %s: %w", r.cfg.Name, cause)
	}
	return r.closeErr == nil && r.ctx.Err() == nil
}

// Close hands the home over if the replica leads, and releases everything. Start must have
// been called.
func (r *Replica) Close() error {
	r.stop()
	<-r.done
	return errors.Join(r.closeErr, r.lock.Close())
}

// Stats describes the replica set as this replica sees it.
func (r *Replica) Stats() *wire.ReplicaSetStats {
	s := r.current.Load().stats()
	s.LeaderChanges, s.Snapshots, s.Repairs = r.leaderChanges.Load(), r.snapshots.Load(), r.repairs.Load()
	return s
}
