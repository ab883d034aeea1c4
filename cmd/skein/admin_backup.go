package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/jms"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write, or - for standard output."`
}

// Help follows the summary in --help.
func (*backupCommand) Help() string {
	return `The backup has all that the node, or the replica set, had stored at one moment. It lacks transient queues, and the node's file and keys. It needs the actions administer and consume on everything.

FILE is private to its owner. It appears, or replaces an earlier backup, only when it is whole and synced. A file that holds anything else is refused. Unless you give --timeout, the backup goes on for as long as it makes progress.

Examples:

	skein admin backup orders.backup --peer tcp://127.0.0.1:7400
	skein admin backup - --peer tcp://127.0.0.1:7400 | gzip > orders.backup.gz
	skein admin backup orders.backup --dir data`
}

// Validate refuses a command line that cannot work.
func (c *backupCommand) Validate() error {
	if c.File == "" {
		return errors.New("the file's name cannot be empty")
	}
	return nil
}

// backupResult is what backup and restore print with --json.
type backupResult struct {
	File string `json:"file"`
	// Dir is where the backup was restored.
	Dir string `json:"dir,omitempty"`
	jms.BackupInfo
}

// Run writes the backup.
func (c *backupCommand) Run(ctx context.Context, std *streams, admin *adminCommand, parsed *kong.Context) error {
	ctx, stop := untilHangup(ctx)
	defer stop()
	file, err := createBackupFile(ctx, c.File, std)
	if err != nil {
		return err
	}
	defer file.discard()
	var info jms.BackupInfo
	err = admin.doLong(ctx, std, parsed, func(ctx context.Context, r remote, progressed func()) (err error) {
		meter := newBackupMeter(std, "backing up")
		info, err = r.Backup(ctx, file.writer(ctx), func(p jms.BackupProgress) {
			progressed()
			meter.show(p)
		})
		return err
	})
	if err == nil {
		err = file.keep()
	}
	if err != nil {
		return err
	}
	if isStandardOutput(c.File, std) { // the backup is on standard output, so the result goes to standard error
		std = &streams{out: std.notes, err: std.err, notes: std.notes}
	}
	return admin.result(std, backupResult{File: c.File, BackupInfo: info}, "backed up to %s: %s", c.File, describeBackup(info))
}

func describeBackup(b jms.BackupInfo) string {
	home := "node"
	if b.Replicated {
		home = "replica set"
	}
	var purged string
	if b.HasPurged {
		purged = ", and with the bytes of purged messages that the node had yet to erase"
	}
	return fmt.Sprintf("%s %s as of %s, with %s in %s (%s)%s", home, b.Node, b.Time.UTC().Format("2006-01-02 15:04:05 MST"),
		plural(uint64(b.Messages), "message"), plural(uint64(b.Queues), "queue"), roundSize(b.Bytes), purged)
}

// roundSize writes a number of bytes for people.
func roundSize(bytes int64) string {
	switch {
	case bytes >= 1<<30:
		return fmt.Sprintf("%.2f GiB", float64(bytes)/(1<<30))
	case bytes >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	case bytes >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(bytes)/(1<<10))
	}
	return plural(uint64(bytes), "byte")
}

// A backupMeter prints progress: one line at the start, and then one line at each interval.
type backupMeter struct {
	std   *streams
	doing string
	clock progressClock // zero until the first note
}

func newBackupMeter(std *streams, doing string) *backupMeter {
	return &backupMeter{std: std, doing: doing}
}

func (m *backupMeter) show(p jms.BackupProgress) {
	switch {
	case m.clock.noted.IsZero(): // the total is not known yet
		m.clock = startProgressClock()
		m.std.note("%s: %s so far", m.doing, roundSize(p.Bytes))
	case m.clock.due():
		m.std.note("%s: %s of about %s (%d%%)", m.doing, roundSize(p.Bytes), roundSize(p.Total), min(99, 100*p.Bytes/p.Total))
	}
}
