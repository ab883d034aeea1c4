package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/skeinmq/skein/jms/internal/raftlog"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A Description describes the directory of a replica that is not running.
type Description struct {
	Home, Replica string
	Replicas      []string
	// Term and Index identify the last entry, and Written is the time of the last write.
	Term, Index uint64
	Written     wire.Millis
}

// Inspect describes a replica's directory.
func Inspect(ctx context.Context, machine Machine, dir string) (Description, error) {
	return examine(ctx, machine, dir, false)
}

// Recover turns a replica's directory into an ordinary node's directory. It applies every
// write that is complete in the log, committed or not, because the replica may not have been
// told of the last commits.
func Recover(ctx context.Context, machine Machine, dir string) (Description, error) {
	return examine(ctx, machine, dir, true)
}

func examine(ctx context.Context, machine Machine, dir string, recovering bool) (_ Description, err error) {
	d := directory{machine.withDefaults(slog.New(slog.DiscardHandler)), dir}
	if !d.has(replicaName) {
		return Description{}, wire.NotFound.Errorf("%s is not the directory of a replica", dir)
	}
	lock, err := store.Claim(d.FS, dir)
	if err != nil {
		return Description{}, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()

	var f files
	if f.log, err = raftlog.Open(d.FS, d.path(replicaName, logName), d.SegmentSize); err != nil {
		return Description{}, err
	}
	description, err := d.replay(ctx, &f, recovering)
	if err = cmp.Or(err, f.close()); err != nil || !recovering {
		return description, err
	}
	if f.copy != nil {
		if err := store.Move(d.FS, d.copyPath(f.self.Generation), dir); err != nil {
			return description, err
		}
	}
	return description, errors.Join(d.discard(), d.FS.RemoveAll(d.path(damagedName)))
}

// replay reads the entries that the copy lacks. If recovering is set, it applies them too.
func (d directory) replay(ctx context.Context, f *files, recovering bool) (_ Description, err error) {
	if owner := f.log.Owner(); owner != nil {
		if f.self, err = decode[identity](owner); err != nil {
			return Description{}, err
		}
	}
	switch {
	case f.self.Generation == 0 && store.Exists(d.FS, d.root):
		return Description{}, wire.Invalid.Errorf("%s needs no recovery: it never became a replica set's, and still has its own home, which a node can open alone", d.root)
	case f.self.Generation == 0 && d.has(damagedName):
		return Description{}, wire.NotFound.Errorf("%s has only a damaged copy, in %s: use another replica's directory if there is one", d.root, damagedName)
	case f.self.Generation == 0:
		return Description{}, wire.NotFound.Errorf("%s has no copy of its replica set's home: use another replica's directory", d.root)
	case f.self.Recovering && store.Exists(d.FS, d.root): // only the last step is left
		return Description{Replica: f.self.Name}, nil
	case recovering && store.Exists(d.FS, d.root): // a second run would mistake that store for the recovered one
		return Description{}, wire.Invalid.Errorf("%s has an ordinary node's store beside the replica's copy: move skein.data out of the directory first", d.root)
	}
	if err := d.loadCopy(f); err != nil {
		return Description{}, err
	}
	// The operator gives up the other replicas' copies for this one, so check that all of it
	// is readable.
	if err := cmp.Or(f.copy.scan(firstKey, func(_, _ []byte) bool { return ctx.Err() == nil }), ctx.Err()); err != nil {
		return Description{}, err
	}
	if recovering {
		f.self.Recovering = true
		if err := f.log.SetOwner(encode(&f.self)); err != nil {
			return Description{}, err
		}
	}

	c, at := f.copy, f.copy.position
	description := Description{Home: c.table.Home, Replica: f.self.Name, Replicas: c.table.names(), Term: at.Term, Index: at.Index}
	var writes assembler
	for _, last := f.log.Bounds(); description.Index < last; {
		entries, err := f.log.Entries(description.Index+1, last+1, applyBatch)
		var b store.Batch
		for _, e := range entries {
			err = errors.Join(err, writes.add(e, &b, &at))
			description.Index, description.Term = e.GetIndex(), e.GetTerm()
		}
		at.save(&b)
		if err == nil && recovering {
			err = c.Apply(&b)
		}
		if err = errors.Join(err, ctx.Err()); err != nil {
			return description, fmt.Errorf("%s: %w", d.root, err)
		}
	}
	description.Written = at.Written
	return description, nil
}
