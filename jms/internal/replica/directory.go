package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/jms/internal/raftlog"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// The names of what a replica keeps in its node's directory.
const (
	replicaName = "skein.replica"
	logName     = "log"    // within replicaName
	copyPrefix  = "state." // within replicaName too, followed by a generation
	// damagedName is the new name of a replicaName that is found damaged. It is kept until the
	// replica votes again.
	damagedName = "skein.replica.damaged"
	// discardedName is the new name of a replicaName that is being deleted.
	discardedName = "skein.replica.discarded"
)

// adoptedGeneration is the generation of a copy that used to be an ordinary node's store.
// Every other copy has a higher generation.
const adoptedGeneration = 1

// An identity says which replica a log belongs to. The log stores it as its owner.
type identity struct {
	Name string `msgpack:"name"`
	ID   uint64 `msgpack:"id"` // Raft's
	// Generation names the copy that the log belongs to. It is zero while there is none.
	Generation uint64 `msgpack:"generation,omitempty"`
	// Recovering says that the copy may have writes that were never committed.
	Recovering bool `msgpack:"recovering,omitempty"`
}

// A directory is the directory of a replica's node. The Replica holds the directory's lock.
type directory struct {
	Machine
	root string
}

func (d directory) path(names ...string) string {
	return d.FS.PathJoin(append([]string{d.root}, names...)...)
}

func (d directory) copyPath(generation uint64) string {
	return d.path(replicaName, copyPrefix+strconv.FormatUint(generation, 10))
}

func (d directory) has(name string) bool {
	_, err := d.FS.Stat(d.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// IsReplicaDir reports whether dir is a replica's directory, and has no ordinary node's store.
func IsReplicaDir(dir string) bool {
	d := directory{Machine{FS: vfs.Default}, dir}
	return (d.has(replicaName) || d.has(damagedName)) && !store.Exists(d.FS, dir)
}

// files are what a replica has on disk.
type files struct {
	log  *raftlog.Log
	self identity
	// copy is nil while the replica is blank, that is, until it founds the replica set or gets
	// a snapshot.
	copy *homeCopy
	// hasHome says that the directory has an ordinary node's store. lost says that the replica
	// had a copy that was damaged.
	hasHome, lost bool
}

func (f *files) close() error {
	err := f.log.Close()
	if f.copy != nil {
		err = errors.Join(err, f.copy.Close())
	}
	return err
}

// open opens a replica's files. If there are none, it creates the files of a blank replica.
func (d directory) open(name string) (f files, err error) {
	if err := d.FS.RemoveAll(d.path(discardedName)); err != nil { // a crash may have left it
		return f, err
	}
	if f.log, err = raftlog.Open(d.FS, d.path(replicaName, logName), d.SegmentSize); err != nil {
		return f, asDamage(err)
	}
	if err := d.load(&f, name); err != nil {
		_ = f.close() // err says more
		return f, err
	}
	f.hasHome, f.lost = f.copy == nil && store.Exists(d.FS, d.root), d.has(damagedName)
	return f, nil
}

func (d directory) load(f *files, name string) error {
	generations, err := d.generations()
	switch {
	case err != nil:
		return err
	case f.log.Owner() == nil && len(generations) > 0:
		return damageError{fmt.Errorf("%w: %s has no log", store.ErrDamaged, d.path(replicaName))}
	case f.log.Owner() == nil:
		f.self = identity{Name: name, ID: 1 + rand.Uint64N(1<<62)}
		return f.log.SetOwner(encode(&f.self))
	}
	if f.self, err = decode[identity](f.log.Owner()); err != nil {
		return err
	}
	switch {
	case f.self.Name != name:
		return wire.Invalid.Errorf("%s is the directory of replica %s, not %s", d.root, f.self.Name, name)
	case f.self.Recovering:
		return wire.Invalid.Errorf("%s: its recovery was interrupted: run that again", d.root)
	}
	for _, generation := range generations {
		if err := d.removeStaleCopy(generation, f.self.Generation); err != nil {
			return err
		}
	}
	if f.self.Generation == 0 {
		return nil
	}
	return asDamage(d.loadCopy(f))
}

// removeStaleCopy removes a copy that a crash has left, unless it is the current one that the
// log belongs to. An ordinary node's store that was being adopted is first moved back.
func (d directory) removeStaleCopy(generation, current uint64) error {
	path := d.copyPath(generation)
	if generation == current {
		return nil
	}
	if generation == adoptedGeneration && current == 0 && store.Exists(d.FS, path) {
		if err := store.Move(d.FS, path, d.root); err != nil {
			return err
		}
	}
	return d.FS.RemoveAll(path)
}

// loadCopy opens the copy, and checks that the log goes on from it.
func (d directory) loadCopy(f *files) (err error) {
	path := d.copyPath(f.self.Generation)
	if f.copy, err = d.openCopy(f.self.Generation); err != nil {
		return err
	}
	if err := f.copy.load(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	at := f.copy.position
	if term, err := f.log.Term(at.Index); err != nil || term != at.Term {
		return fmt.Errorf("%w: %s has entry %d, and the log does not go on from that", store.ErrDamaged, path, at.Index)
	}
	return nil
}

func (d directory) openCopy(generation uint64) (*homeCopy, error) {
	if err := store.MakeDir(d.FS, d.copyPath(generation)); err != nil {
		return nil, err
	}
	s, err := d.OpenStore(d.copyPath(generation))
	if err != nil {
		return nil, err
	}
	return &homeCopy{Store: s, generation: generation}, nil
}

// deleteCopy closes and deletes a copy that the log does not belong to.
func (d directory) deleteCopy(c *homeCopy) error {
	_ = c.Close() // what it had no longer matters
	return d.FS.RemoveAll(d.copyPath(c.generation))
}

func (d directory) generations() (generations []uint64, _ error) {
	names, err := d.FS.List(d.path(replicaName))
	for _, name := range names {
		if digits, ok := strings.CutPrefix(name, copyPrefix); ok {
			if generation, err := strconv.ParseUint(digits, 10, 64); err == nil {
				generations = append(generations, generation)
			}
		}
	}
	return generations, err
}

// setAside makes the replica blank, and keeps its files for a repair by hand. They replace any
// files that were set aside before, unless they include no copy.
func (d directory) setAside() error {
	generations, err := d.generations()
	if err != nil {
		return err
	}
	if len(generations) == 0 && d.has(damagedName) {
		return d.discard()
	}
	if err := d.FS.RemoveAll(d.path(damagedName)); err != nil {
		return err
	}
	return d.rename(replicaName, damagedName)
}

// discard makes the replica blank, in one step.
func (d directory) discard() error {
	if err := d.FS.RemoveAll(d.path(discardedName)); err != nil {
		return err
	}
	if err := d.rename(replicaName, discardedName); err != nil {
		return err
	}
	return d.FS.RemoveAll(d.path(discardedName))
}

func (d directory) rename(from, to string) error {
	if err := d.FS.Rename(d.path(from), d.path(to)); err != nil {
		return err
	}
	return store.SyncDir(d.FS, d.root)
}
