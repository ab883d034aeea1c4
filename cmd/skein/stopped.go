package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/skeinmq/skein/internal/settings"
	"github.com/skeinmq/skein/jms"
)

// targetFlags name the nodes that a command acts on: running ones, which it
// links to, or a stopped one, whose directory it opens.
type targetFlags struct {
	peerFlags
	Dir stoppedDir `placeholder:"DIR" help:"In place of --peer: act on the directory of a node that is stopped."`
}

func (f *targetFlags) check(parsed *kong.Context) error {
	for _, flag := range parsed.Flags() {
		switch {
		case !flag.Set:
		case flag.Name == "dir" && f.Dir == "":
			return errors.New("--dir cannot be empty")
		case f.Dir != "" && (flag.Name == "peer" || isSecurityFlag(flag)):
			return fmt.Errorf("--%s is for a running node, and --dir for a stopped one: give one of the two", flag.Name)
		}
	}
	return f.peerFlags.check(parsed)
}

// use runs job with a node that reaches the target, and then closes that node.
// It calls fail once every peer has turned the node away.
func (f *targetFlags) use(std *streams, fail func(error), job func(*jms.Node) error) error {
	if f.Dir == "" {
		node, err := f.open(std, fail)
		if err != nil {
			return err
		}
		defer node.Close()
		return job(node)
	}
	node, err := f.Dir.open()
	if err != nil {
		return err
	}
	err = job(node)
	if failure := node.Close(); failure != nil && err == nil {
		return &stopError{failure}
	}
	return err
}

// checkHome fails if the target is a stopped node that lacks d. A command would
// otherwise wait for a home, and none can come.
func (f *targetFlags) checkHome(ctx context.Context, node *jms.Node, d jms.Destination) error {
	if f.Dir == "" {
		return nil
	}
	r, err := node.Admin(node.ID()).Resources(ctx)
	if err != nil {
		return err
	}
	_, isQueue := r.Queues[d.Name()]
	_, isExchange := r.Exchanges[d.Name()]
	isTopic := slices.ContainsFunc(slices.Collect(maps.Keys(r.Topics)), func(t string) bool { return jms.Topic(t).Overlaps(d) })
	if isTopic || isQueue && d == jms.Queue(d.Name()) || isExchange && d == jms.Exchange(d.Name()) {
		return nil
	}
	// A durable subscription outlasts a transient topic, and is read through its topic.
	if slices.ContainsFunc(r.Subscriptions, func(s jms.Subscription) bool { return d == jms.Topic(s.Topic) }) {
		return node.DeclareTopic(d.Name(), jms.QueueConfig{Storage: jms.Transient})
	}
	return fmt.Errorf(`%s holds no %s (see "skein admin list --dir")`, f.Dir, d)
}

// checkSubscription fails if the target is a stopped node that does not have exactly this
// subscription. To consume it with other settings would empty it, just when the user wants
// to save its messages.
func (f *targetFlags) checkSubscription(ctx context.Context, node *jms.Node, want jms.Subscription) error {
	if f.Dir == "" {
		return nil
	}
	r, err := node.Admin(node.ID()).Resources(ctx)
	if err != nil || slices.Contains(r.Subscriptions, want) {
		return err
	}
	for _, s := range r.Subscriptions {
		if s.Name == want.Name && s.ClientID == want.ClientID {
			return fmt.Errorf("subscription:%s is stored with [%s], not [%s]: give the stored settings", s.Name, settings.OfSubscription(s), settings.OfSubscription(want))
		}
	}
	return fmt.Errorf(`%s holds no subscription of that name and client id (see "skein admin list --dir")`, f.Dir)
}

// A stoppedDir is the directory of a node that is not running.
type stoppedDir string

// BeforeApply is kong's hook for a flag that was given. It lets --dir stand in
// for the required --peer.
func (stoppedDir) BeforeApply(parsed *kong.Context) error { //nolint:unparam // kong's hooks return an error
	for _, flag := range parsed.Flags() {
		if flag.Name == "peer" {
			flag.Required = false
		}
	}
	return nil
}

// A node's directory contains a directory named storeName. A replica's contains one named
// replicaDirName.
const storeName, replicaDirName = "skein.data", "skein.replica"

// open opens the node with no listener and no peer. Unlike jms.Open, it makes no
// store where there is none.
func (d stoppedDir) open() (*jms.Node, error) {
	store, err := os.Stat(filepath.Join(string(d), storeName))
	if _, replicaErr := os.Stat(filepath.Join(string(d), replicaDirName)); replicaErr == nil && err != nil { // if it has both, its replica set never formed
		return nil, fmt.Errorf(`%s is the directory of a replica, which only the running replica set may read or change: `+
			`start the replicas and give --peer, or see "skein recover" if a majority is lost for good`, d)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s is not a node's directory: it has no %s", d, storeName)
	}
	if err != nil {
		return nil, err
	}
	if err := d.checkOwner(store); err != nil {
		return nil, err
	}
	node, err := jms.Open(jms.Config{Dir: string(d)})
	if errors.Is(err, jms.ErrLocked) {
		return nil, fmt.Errorf("%w: stop that node, or reach it with --peer", err)
	}
	return node, err
}

func (d stoppedDir) checkOwner(files fs.FileInfo) error {
	if owner, other := ownedByAnother(files); other {
		return fmt.Errorf("%s belongs to user %d, whose node could not read the files that this user would write: run the command as that user", d, owner)
	}
	return nil
}
