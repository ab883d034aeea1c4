package replica

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/schema"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A replica set is founded only when every listed replica says that it has no copy. A majority
// would not do: two replicas that had lost their disks would found a second, empty set while
// the third was away.
//
// One replica founds the set, by making a first copy that names all replicas as voters. The
// others get that copy as a snapshot. They have never voted or confirmed anything, so they may
// vote at once.

// unformed reports whether the replica set may have yet to be founded.
func (inst *instance) unformed() bool {
	return inst.known.Set == "" || inst.copy == nil && inst.allBlank()
}

// allBlank reports whether every other replica, listed or seated, is present and has no copy.
func (inst *instance) allBlank() bool {
	if slices.ContainsFunc(inst.known.names(), func(name string) bool { return inst.cfg.Replicas[name] == "" }) {
		return false
	}
	for name, endpoint := range inst.cfg.Replicas {
		if p := inst.peers[endpoint]; name != inst.self.Name && (!inst.present(p) || p.status.Table.Set != "") {
			return false
		}
	}
	return true
}

// planFounding returns the first seats if this replica is to found the replica set now. In any
// case it returns what the set is waiting for.
func (inst *instance) planFounding() (_ []seat, obstacle string) {
	own := inst.status()
	var seats []seat
	var homes, lost, missing []string
	for _, name := range slices.Sorted(maps.Keys(inst.cfg.Replicas)) {
		s := &own
		if name != inst.self.Name {
			p := inst.peers[inst.cfg.Replicas[name]]
			if why := inst.whyAbsent(p, name); why != "" {
				missing = append(missing, name+" "+why)
				continue
			}
			s = &p.status
		}
		if !slices.Equal(s.Listed, own.Listed) {
			return nil, fmt.Sprintf("the replica set cannot form: replica %s lists the replicas %s, and %s lists %s", name, strings.Join(s.Listed, ", "), own.Name, strings.Join(own.Listed, ", "))
		}
		if s.HasHome {
			homes = append(homes, name)
		}
		if s.Lost {
			lost = append(lost, name)
		}
		seats = append(seats, seat{Name: name, Endpoint: inst.cfg.Replicas[name], ID: s.ID, Voter: true})
	}
	unlisted := slices.DeleteFunc(inst.unverifiedCallers(), func(name string) bool { return inst.cfg.Replicas[name] != "" })
	switch {
	case len(unlisted) > 0: // the set may have grown since this list was written
		return nil, "the replica set cannot form: " + unlisted[0] + " lists " + own.Name + " as a replica, and is not in its list: add it there, or stop it"
	case len(missing) > 0:
		return nil, "replica " + own.Name + " has no copy, and waits to be given one, or for all replicas to form the replica set: " + strings.Join(missing, "; ")
	case len(homes) > 1:
		return nil, "the replica set cannot form: the directories of " + strings.Join(homes, " and ") + " each have a home, and only one can become the replica set's: run the others alone, move their messages, and then give them empty directories"
	case len(homes) == 0 && len(lost) > 0:
		return nil, "no replica has a copy, and that of " + strings.Join(lost, " and ") + " was damaged: to start an empty set, delete " + damagedName + " there, and restart"
	}
	founder := seats[0].Name
	if len(homes) > 0 {
		founder = homes[0]
	}
	if founder != own.Name || inst.ticks < statusTicks { // wait until any unlisted replica has had time to dial
		seats = nil
	}
	return seats, "replica " + founder + " is founding the replica set"
}

// found gives a blank replica the first copy of the replica set. If the directory has an
// ordinary node's store, that store becomes the copy.
func (d directory) found(f *files, seats []seat, newHomeID func() string) error {
	f.self.Generation = adoptedGeneration + 1
	if f.hasHome {
		f.self.Generation = adoptedGeneration
		if err := store.Move(d.FS, d.root, d.copyPath(adoptedGeneration)); err != nil {
			return err
		}
	}
	first := position{Index: 1, Term: 1, Written: wire.At(time.Now())}
	c, err := d.openCopy(f.self.Generation)
	if err == nil {
		err = errors.Join(initCopy(c, first, seats, newHomeID), c.Close())
	}
	if err != nil {
		return errors.Join(err, d.removeStaleCopy(f.self.Generation, 0))
	}
	state := f.log.State()
	state.Term = max(state.Term, first.Term)
	if err := f.log.Append(state, nil); err != nil {
		return err
	}
	return f.log.Reset(first.Index, first.Term, encode(&f.self))
}

// initCopy turns a store into a copy: it adds the position, the table and Raft's
// configuration, and gives the home an id if it has none.
func initCopy(c *homeCopy, at position, seats []seat, newHomeID func() string) error {
	txn := store.NewTxn(c)
	id, found := txn.Get(schema.IdentityKey.Key())
	t := table{Set: rand.Text(), Home: string(id), Index: at.Index, Seats: seats}
	if err := txn.Commit(); err != nil {
		return err
	}
	var b store.Batch
	if !found {
		t.Home = newHomeID()
		b.Set(schema.IdentityKey.Key(), []byte(t.Home))
	}
	config := new(pb.ConfState)
	for _, s := range seats {
		config.Voters = append(config.Voters, s.ID)
	}
	at.save(&b)
	saveTable(&b, &t, config)
	return c.Apply(&b) // Close syncs it
}
