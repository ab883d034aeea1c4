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

// A Replica is a node's part in a replica set. It runs one member at a time, and starts
// another when the directory has had to change under it.
type Replica struct {
	cfg  Config
	dir  directory
	lock io.Closer

	current atomic.Pointer[member]
	// These count over all its members.
	leaders, snapshots, repairs atomic.Uint64
	logSyncs                    store.SyncMeter

	ctx      context.Context // ends on Close
	stop     context.CancelFunc
	done     chan struct{}
	closeErr error
}

// Why a member ends, when the Replica goes on.
var (
	errFounding = errors.New("the member is to found its set")
	errRetired  = errors.New("the set no longer counts this member's copy")
)

// A damageError says that the member's own files are damaged.
type damageError struct{ error }

func (e damageError) Unwrap() error { return e.error }

// asDamage marks an error from the member's log or copy, if it is damage. A record that the
// home cannot make sense of is not marked: every member has the same, and none must drop its copy.
func asDamage(err error) error {
	if errors.Is(err, store.ErrDamaged) {
		return damageError{err}
	}
	return err
}

// Open opens a member's directory. The member does nothing until Start.
func Open(cfg Config) (*Replica, error) {
	cfg.Machine = cfg.withDefaults(cfg.Logger)
	lock, err := store.Claim(cfg.FS, cfg.Dir)
	if err != nil {
		return nil, err
	}
	r := &Replica{cfg: cfg, dir: directory{cfg.Machine, cfg.Dir}, lock: lock, done: make(chan struct{})}
	if err := r.openMember(); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	return r, nil
}

func (r *Replica) openMember() error {
	files, err := r.dir.open(r.cfg.Name)
	if errors.As(err, new(damageError)) {
		if err = r.setAside(err); err == nil {
			files, err = r.dir.open(r.cfg.Name)
		}
	}
	if err != nil {
		return err
	}
	m, err := newMember(r, files)
	if err != nil {
		return errors.Join(err, files.close())
	}
	r.current.Store(m)
	return nil
}

func (r *Replica) setAside(damage error) error {
	r.repairs.Add(1)
	r.cfg.Logger.Error("this member's copy is damaged: it will get a new one from the leader", "cause", damage, "moved_to", r.dir.path(damagedName))
	return r.dir.setAside()
}

// Start runs the member until Close.
func (r *Replica) Start() {
	go func() {
		defer close(r.done)
		for r.closeErr == nil && r.runMember() {
			r.closeErr = r.openMember()
		}
		if r.closeErr != nil {
			r.cfg.Failed(r.closeErr)
		}
	}()
}

// runMember runs the current member to its end, and reports whether another is to follow.
func (r *Replica) runMember() (again bool) {
	m := r.current.Load()
	m.start()
	select {
	case <-m.ctx.Done():
	case <-r.ctx.Done():
		m.retire()
	}
	m.stop()

	cause := context.Cause(m.ctx)
	switch {
	case errors.Is(cause, errFounding):
		r.closeErr = errors.Join(r.dir.found(&m.files, m.founding, r.cfg.NewHomeID), m.close())
	case errors.Is(cause, errRetired):
		r.cfg.Logger.Warn("the set has dropped this member's copy, which will get a new one from the leader")
		r.closeErr = errors.Join(m.close(), r.dir.discard())
	case errors.As(cause, new(damageError)):
		_ = m.close() // it repeats the damage
		r.closeErr = r.setAside(cause)
	case errors.Is(cause, net.ErrClosed):
		r.closeErr = m.close()
	default:
		_ = m.close() // the cause says more
		r.closeErr = fmt.Errorf("member %s: %w", r.cfg.Name, cause)
	}
	return r.closeErr == nil && r.ctx.Err() == nil
}

// Close hands the home over if the member leads, and releases everything. Start must have
// been called.
func (r *Replica) Close() error {
	r.stop()
	<-r.done
	return errors.Join(r.closeErr, r.lock.Close())
}

// Stats returns the member's view of its set.
func (r *Replica) Stats() *wire.SetStats {
	s := r.current.Load().stats()
	s.Leaders, s.Snapshots, s.Repairs = r.leaders.Load(), r.snapshots.Load(), r.repairs.Load()
	return s
}
