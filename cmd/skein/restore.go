package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/skeinmq/skein/jms"
)

// restoreMemory is the size of the heap above which a restore collects its garbage at once.
const restoreMemory = 160 << 20

type restoreCommand struct {
	File  string     `arg:"" help:"A file from \"skein admin backup\", or - for standard input."`
	Dir   stoppedDir `placeholder:"DIR" help:"The node's directory to make. If it exists, it must be empty."`
	Check bool       `help:"In place of --dir: read the whole file, say what it has, and write nothing."`
	jsonFlag
}

// Help follows the summary in --help.
func (*restoreCommand) Help() string {
	return `The directory is that of the node that was backed up, with its id, so the old node must never run again. It lacks what was stored after the backup, and has again what was acknowledged after it. The backup of a replica set gives a directory that runs alone, or founds a new replica set with replicas whose directories are empty.

A truncated or damaged file is refused, and leaves nothing.

Examples:

	skein restore orders.backup --dir data
	skein restore orders.backup --check
	gunzip < orders.backup.gz | skein restore - --dir data`
}

// Validate refuses a command line that cannot work.
func (c *restoreCommand) Validate() error {
	switch {
	case c.File == "":
		return errors.New("name the backup's file")
	case c.Check == (c.Dir != ""):
		return errors.New("give either --dir, to restore into a directory, or --check, to check the file only")
	}
	return nil
}

// Run restores the backup, or checks it.
func (c *restoreCommand) Run(ctx context.Context, std *streams) error {
	ctx, stop := untilHangup(ctx)
	defer stop()
	source := std.in
	if c.File != standardStream {
		file, err := interruptibly(ctx, func() (*os.File, error) { return os.Open(c.File) }) // a pipe waits for its writer
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	if file, ok := source.(*os.File); ok && isTerminal(file) {
		return errors.New("the input is a terminal: name the backup's file, or redirect the input")
	}
	source = &interruptibleReader{ctx: ctx, source: source}
	if !c.Check {
		return c.restore(ctx, std, source)
	}
	info, err := jms.CheckBackup(ctx, source, newBackupMeter(std, "checking").show)
	if err != nil {
		return c.blame(err)
	}
	return c.result(std, backupResult{File: c.File, BackupInfo: info}, "%s is whole: %s", c.File, describeBackup(info))
}

func (c *restoreCommand) restore(ctx context.Context, std *streams, source io.Reader) error {
	if existing, err := os.Stat(string(c.Dir)); err == nil { // Restore explains a failure
		if !existing.IsDir() {
			return fmt.Errorf("%s exists, and is no directory: give a new or an empty directory", c.Dir)
		}
		if err := c.Dir.checkOwner(existing); err != nil {
			return err
		}
	}
	// The store copies a large message several times, and by default the garbage collector
	// would let the heap grow to twice that.
	usual := debug.SetMemoryLimit(min(restoreMemory, debug.SetMemoryLimit(-1)))
	defer debug.SetMemoryLimit(usual)
	info, err := jms.Restore(ctx, source, string(c.Dir), newBackupMeter(std, "restoring").show)
	if err != nil {
		return c.blame(err)
	}
	if info.Replicated {
		std.note("run this directory alone, or as one replica beside others with empty directories; no replica of the old replica set may run again with its own")
	} else {
		std.note("this directory has the id of the node that was backed up: never run both")
	}
	return c.result(std, backupResult{File: c.File, Dir: string(c.Dir), BackupInfo: info}, "restored to %s: %s", c.Dir, describeBackup(info))
}

// blame names the file in an error that is the file's.
func (c *restoreCommand) blame(err error) error {
	if c.File != standardStream && (errors.Is(err, jms.ErrDamaged) || errors.Is(err, jms.ErrNewerFormat)) {
		return fmt.Errorf("%s: %w", c.File, err)
	}
	return err
}
