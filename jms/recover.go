package jms

import (
	"context"
	"time"

	"github.com/skeinmq/skein/jms/internal/replica"
)

// A ReplicaInfo describes what one member's directory has of its set's home.
type ReplicaInfo struct {
	// ReplicaSet is the set's id, Member is the name of the directory's member, and Members
	// are those of all.
	ReplicaSet string   `json:"replica_set"`
	Replica    string   `json:"replica"`
	Replicas   []string `json:"replicas"`
	// Term and Index are those of the last entry in its log. Of two copies, the one with
	// the higher Term is the later, or else the one with the higher Index.
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
	// LastWrite is when the leader made the last write that the copy has. Whatever the
	// set confirmed after that is not in it.
	LastWrite time.Time `json:"last_write,omitzero"`
}

// InspectReplica describes the directory of a member that is not running. It reads the
// whole copy, and fails with [ErrDamaged] if any of that cannot be read, as RecoverReplica does.
func InspectReplica(ctx context.Context, dir string) (ReplicaInfo, error) {
	return replicaInfo(replica.Inspect(ctx, replica.Machine{}, dir))
}

// RecoverReplica is for a set that has lost its majority for good. It turns the directory
// of a member that is not running into that of an ordinary node, with the set's id and
// all that this member has. That node can run alone, or found a new set with members
// whose directories are empty.
//
// What the set confirmed after the copy's LastWrite is lost, and what was acknowledged
// after it is delivered again. No other member of the old set may ever run again with its
// directory: two of them would be a second home with the same id.
func RecoverReplica(ctx context.Context, dir string) (ReplicaInfo, error) {
	return replicaInfo(replica.Recover(ctx, replica.Machine{}, dir))
}

func replicaInfo(d replica.Description, err error) (ReplicaInfo, error) {
	return ReplicaInfo{ReplicaSet: d.Home, Replica: d.Member, Replicas: d.Members, Term: d.Term, Index: d.Index, LastWrite: d.Written.Time()}, err
}
