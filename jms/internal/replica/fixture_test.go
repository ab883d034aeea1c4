package replica

import (
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/storetest"
	"github.com/skeinmq/skein/jms/internal/wire"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testDir = "/var/node"

var silence = slog.New(slog.DiscardHandler)

func machineOn(fs vfs.FS) Machine { return Machine{FS: fs, SegmentSize: 4 << 10}.withDefaults(silence) }

// threeSeats are the seats of a replica set that replica a founds.
func threeSeats(a uint64) []seat {
	return []seat{
		{Name: "a", Endpoint: "inproc://a", ID: a, Voter: true},
		{Name: "b", Endpoint: "inproc://b", ID: 2, Voter: true},
		{Name: "c", Endpoint: "inproc://c", ID: 3, Voter: true},
	}
}

// writeOf returns the entries of a write that sets one key.
func writeOf(key string, value []byte, now wire.Millis) []*pb.Entry {
	var b store.Batch
	b.Set([]byte(key), value)
	_, entries := encodeWrite(&b, now)
	return slices.Collect(entries)
}

// numbered gives entries a term, and the indexes from first on.
func numbered(first, term uint64, entries ...*pb.Entry) []*pb.Entry {
	for i, e := range entries {
		e.Index, e.Term = new(first+uint64(i)), new(term)
	}
	return entries
}

// messagesIn returns the keys of a store that start with z, and their values.
func messagesIn(t *testing.T, s store.Store) map[string]string {
	found, txn := map[string]string{}, store.NewTxn(s)
	txn.Scan([]byte("z"), lastKey, func(key, value []byte) bool {
		found[string(key)] = string(value)
		return true
	})
	require.NoError(t, txn.Commit())
	return found
}

// powerCuts returns what a power cut would leave of disk before each write of some work, and
// after the last, and repeats that the given number of times.
func powerCuts(disk *storetest.CrashFS, each int, work func(vfs.FS)) (survivors []*storetest.CrashFS) {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	cut := func() {
		mu.Lock()
		defer mu.Unlock()
		for range each {
			survivors = append(survivors, disk.Survivor(random))
		}
	}
	work(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if op.Kind != errorfs.OpFileClose && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			cut()
		}
		return nil
	})))
	cut()
	return survivors
}

// synced returns what has been synced to a disk, and nothing else.
func synced(disk *storetest.CrashFS) *storetest.CrashFS {
	return &storetest.CrashFS{MemFS: disk.CrashClone(vfs.CrashCloneCfg{})}
}
