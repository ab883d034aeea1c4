package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/skeinmq/skein/jms"
)

type recoverCommand struct {
	Dir        stoppedDir `required:"" placeholder:"DIR" help:"The directory of a replica that is stopped."`
	AcceptLoss bool       `help:"Go ahead. Without this, recover changes nothing, says what may be lost, and fails."`
	jsonFlag
}

// Help follows the summary in --help.
func (*recoverCommand) Help() string {
	return `Turns a replica's directory into that of an ordinary node, with the replica set's id and all that this replica has. It is only for a replica set that can never have a majority again: one that has a majority repairs its replicas by itself.

Examples:

	skein recover --dir a
	skein recover --dir a --accept-loss`
}

// Validate refuses a command line that cannot work.
func (c *recoverCommand) Validate() error {
	if c.Dir == "" {
		return errors.New("--dir cannot be empty")
	}
	return nil
}

// Run recovers the copy, or without the confirming flag describes it.
func (c *recoverCommand) Run(ctx context.Context, std *streams) error {
	act, advice := jms.InspectReplica, risksOfRecovery
	if c.AcceptLoss {
		act, advice = jms.RecoverReplica, stepsAfterRecovery
	}
	if files, err := os.Stat(filepath.Join(string(c.Dir), replicaDirName)); err == nil { // act explains a failure
		if err := c.Dir.checkOwner(files); err != nil {
			return err
		}
	}
	kept, err := act(ctx, string(c.Dir))
	if errors.Is(err, jms.ErrLocked) {
		return fmt.Errorf("%w: stop that replica first", err)
	}
	if err != nil {
		return err
	}
	if err := c.print(std, kept, advice(kept)); err != nil {
		return err
	}
	if !c.AcceptLoss {
		return errors.New("nothing changed: to recover from this copy, add --accept-loss")
	}
	return nil
}

type recovery struct {
	jms.ReplicaInfo
	Recovered bool `json:"recovered"`
}

// print describes the copy. Beside JSON, the advice goes to standard error.
func (c *recoverCommand) print(std *streams, kept jms.ReplicaInfo, advice []string) error {
	if c.JSON {
		for _, line := range advice {
			if line != "" {
				std.note("%s", line)
			}
		}
		return std.writeJSON(recovery{kept, c.AcceptLoss})
	}
	for _, line := range slices.Concat(describeCopy(kept), advice) {
		if err := std.report("%s", line); err != nil {
			return err
		}
	}
	return nil
}

func describeCopy(c jms.ReplicaInfo) []string {
	return []string{
		"replica set " + c.ReplicaSet,
		"replica     " + c.Replica + ", of " + strings.Join(c.Replicas, ", "),
		fmt.Sprintf("last entry  term %d, index %d", c.Term, c.Index),
		"last write  " + lastWrite(c),
		"",
	}
}

func lastWrite(c jms.ReplicaInfo) string {
	if c.LastWrite.IsZero() {
		return "at an unknown time"
	}
	return c.LastWrite.UTC().Format("2006-01-02 15:04:05.000 MST")
}

func otherReplicas(c jms.ReplicaInfo) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(c.Replicas), func(name string) bool { return name == c.Replica }), ", ")
}

func risksOfRecovery(c jms.ReplicaInfo) []string {
	return []string{
		"If you recover from this copy:",
		"- Every message, commit and declaration that the replica set confirmed after that last write is lost.",
		"- Every message that was acknowledged or purged after it is delivered again.",
		"- A send that was never confirmed may turn out to be stored.",
		"- The other replicas (" + otherReplicas(c) + ") must never run again with their present directories.",
		"  They would be a second home with the same id.",
		"",
		"If a majority of the replicas still have their directories, start those instead: nothing is lost.",
		"Otherwise stop every replica, run this command on each directory that is left, and recover",
		"only the copy with the highest term and, among those, the highest index.",
	}
}

func stepsAfterRecovery(c jms.ReplicaInfo) []string {
	return []string{
		"Recovered: this is now the directory of an ordinary node, with the replica set's id.",
		"What the replica set confirmed after that last write is lost, and what was acknowledged after it comes again.",
		"",
		"Next:",
		"1. Stop the other replicas (" + otherReplicas(c) + "), and delete or move away their directories.",
		"   They must never run again with those: they would be a second home with the same id.",
		"2. To have a replica set again, start this replica with its usual flags, and the others with empty directories.",
		"   The replica set forms once all of them run. Or run this node alone, without --replica and --replicas.",
	}
}
