package jms

import (
	"context"
	"time"

	"github.com/skeinmq/skein/jms/internal/replica"
)

// A ReplicaInfo describes the copy of a replica set's data that is in one replica's directory.
type ReplicaInfo struct {
	// ReplicaSet is the replica set's id. Replica is the name of the directory's replica, and
	// Replicas has the names of all the replicas.
	ReplicaSet string   `json:"replica_set"`
	Replica    string   `json:"replica"`
	Replicas   []string `json:"replicas"`
	// Term and Index identify the last entry in the replica's log. Of two copies, the one with the
	// higher Term is the later. If the terms are equal, the one with the higher Index is the later.
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
	// LastWrite is when the leader made the last write that the copy has. Whatever the replica set
	// confirmed after that time is not in the copy.
	LastWrite time.Time `json:"last_write,omitzero"`
}

// InspectReplica describes the directory of a replica that is not running. It reads the whole copy,
// and fails with [ErrDamaged] if any of the copy cannot be read, as RecoverReplica does.
func InspectReplica(ctx context.Context, dir string) (ReplicaInfo, error) {
	return replicaInfo(replica.Inspect(ctx, replica.Machine{}, dir))
}

// RecoverReplica is for a replica set that has lost its majority for good. It turns the directory
// of a replica that is not running into the directory of an ordinary node, with the replica set's
// id and everything that this replica has. That node can run alone, or start a new replica set with
// replicas whose directories are empty.
//
// Whatever the replica set confirmed after the copy's LastWrite is lost, and whatever was
// acknowledged after that time is delivered again. No other old replica may ever run again with its
// directory: two of them would form a second home with the same id.
func RecoverReplica(ctx context.Context, dir string) (ReplicaInfo, error) {
	return replicaInfo(replica.Recover(ctx, replica.Machine{}, dir))
}

func replicaInfo(d replica.Description, err error) (ReplicaInfo, error) {
	return ReplicaInfo{ReplicaSet: d.Home, Replica: d.Replica, Replicas: d.Replicas, Term: d.Term, Index: d.Index, LastWrite: d.Written.Time()}, err
}
