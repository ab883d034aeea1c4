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
	// Node is the id of the node or the replica set, which a restored node has too.
	Node string `json:"node"`
	// Replicated says that the backup is of a replica set.
	Replicated bool `json:"replicated"`
	// Time is when the backup began, by the node's clock. All that the node had confirmed
	// by then is in it.
	Time time.Time `json:"time"`
	// Queues and Messages include those of durable subscriptions and of the outbox.
	Queues   int64 `json:"queues"`
	Messages int64 `json:"messages"`
	// Bytes is the size of the file.
	Bytes int64 `json:"bytes"`
	// HasPurged says that the file holds bytes of messages that had been purged, or deleted with
	// their queue, and that the node had yet to erase. A restored node never delivers those.
	HasPurged bool `json:"has_purged,omitempty"`
}

// BackupProgress says how far a backup has been written or read.
type BackupProgress struct {
	// Bytes is how many are done. Total is an estimate of all, and never less than Bytes.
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

// Restore makes dir the directory of the node that a backup is of, with that node's id. It
// checks the backup as [CheckBackup] does. It refuses with [ErrInUse] a dir that exists and is
// not empty. If it fails it removes what it wrote, and if its process is killed, dir does not
// open until a Restore has succeeded there. Progress may be nil.
//
// The backup of a replica set gives an ordinary node's directory too, which can run alone, or
// found a new set with members whose directories are empty.
//
// What the node stored after the backup is missing, and what was acknowledged after it is
// delivered again. The old node, or the old set's members, must never run beside the new.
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
