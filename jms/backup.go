package jms

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/skeinmq/skein/jms/internal/backup"
	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/wire"
)

// A BackupInfo describes a backup.
type BackupInfo struct {
	// Node is the id of the node or replica set that was backed up. A restored node has the same
	// id.
	Node string `json:"node"`
	// Replicated says that the backup is of a replica set.
	Replicated bool `json:"replicated"`
	// Time is when the backup began, by the node's clock. The backup has everything that the node
	// had confirmed by then.
	Time time.Time `json:"time"`
	// Queues and Messages include those of durable subscriptions and of the outbox.
	Queues   int64 `json:"queues"`
	Messages int64 `json:"messages"`
	// Bytes is the size of the file.
	Bytes int64 `json:"bytes"`
	// HasPurged says that the file holds bytes of messages that had been purged, or deleted with
	// their queue, and that the node had yet to erase. A restored node never delivers those
	// messages.
	HasPurged bool `json:"has_purged,omitempty"`
}

// BackupProgress says how far a backup has been written or read.
type BackupProgress struct {
	// Bytes is how many bytes are done. Total is an estimate of the whole size, and is never less
	// than Bytes.
	Bytes, Total int64
}

// CheckBackup reads all of a backup, and fails for a file that [Restore] would refuse: with
// [ErrDamaged] if it is truncated, changed, extended or no backup at all, and with
// [ErrNewerFormat] if only a later version of Skein reads it. Progress may be nil.
func CheckBackup(ctx context.Context, r io.Reader, progress func(BackupProgress)) (BackupInfo, error) {
	file, err := backup.NewReader(ctx, r, reportTo(progress))
	if err != nil {
		return BackupInfo{}, err
	}
	return backupInfo(file.Check())
}

// Restore writes a backup into dir, which becomes the directory of a node with the backup's id. It
// checks the backup as [CheckBackup] does. If dir exists and is not empty, Restore fails with
// [ErrInUse]. If Restore fails, it removes what it wrote. If its process is killed, dir cannot be
// opened until a Restore has succeeded there. Progress may be nil.
//
// The backup of a replica set also gives the directory of an ordinary node. That node can run
// alone, or start a new replica set with replicas whose directories are empty.
//
// Whatever the node stored after the backup is missing, and whatever was acknowledged after the
// backup is delivered again. The old node, or the old replicas, must never run at the same time as
// the restored node.
func Restore(ctx context.Context, r io.Reader, dir string, progress func(BackupProgress)) (BackupInfo, error) {
	return restoreOn(ctx, vfs.Default, r, dir, progress)
}

func restoreOn(ctx context.Context, fsys vfs.FS, r io.Reader, dir string, progress func(BackupProgress)) (BackupInfo, error) {
	if dir == "" {
		return BackupInfo{}, wire.Invalid.Errorf("a restore needs a directory")
	}
	file, err := backup.NewReader(ctx, r, reportTo(progress))
	if err != nil {
		return BackupInfo{}, err
	}
	var contents backup.Contents
	err = store.Fill(fsys, dir, func(s store.Store) (err error) {
		contents, err = file.Restore(s)
		return err
	})
	switch {
	case errors.Is(err, store.ErrNotEmpty):
		err = wire.InUse.Errorf("%v, and a restore overwrites nothing: give it a new or an empty directory", err)
	case vfs.IsNoSpaceError(err):
		err = fmt.Errorf("%w: %w", ErrDiskFull, err)
	}
	return backupInfo(contents, err)
}

func reportTo(progress func(BackupProgress)) func(backup.Contents) {
	return func(c backup.Contents) {
		if progress != nil {
			progress(BackupProgress{Bytes: c.Size, Total: max(c.Size, c.ExpectedSize)})
		}
	}
}

func backupInfo(c backup.Contents, err error) (BackupInfo, error) {
	if err != nil {
		return BackupInfo{}, err
	}
	return BackupInfo{Node: c.Node, Replicated: c.Replicated, Time: c.Time, Queues: c.Queues, Messages: c.Messages, Bytes: c.Size, HasPurged: c.HasPurged}, nil
}
