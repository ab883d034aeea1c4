package raftlog

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.uber.org/goleak"

	"github.com/skeinmq/skein/internal/testenv"
)

func TestMain(m *testing.M) {
	testenv.QuickProperties(20)
	goleak.VerifyTestMain(m)
}

const testDir = "/var/log"

// hooked returns fs with a call of hook before each operation.
func hooked(fs vfs.FS, hook func(errorfs.Op) error) vfs.FS {
	return errorfs.Wrap(fs, errorfs.InjectorFunc(hook))
}

func writes(op errorfs.Op) bool {
	return op.Kind != errorfs.OpFileClose && op.Kind.ReadOrWrite() == errorfs.OpIsWrite
}

func mustOpen(t require.TestingT, fs vfs.FS, segmentSize int64) *Log {
	l, err := Open(fs, testDir, segmentSize)
	require.NoError(t, err)
	return l
}

// started returns a new log that is ready for entry 2.
func started(t require.TestingT, fs vfs.FS, segmentSize int64) *Log {
	l := mustOpen(t, fs, segmentSize)
	require.NoError(t, l.Append(State{Term: 1}, nil))
	require.NoError(t, l.Reset(1, 1, []byte("owner")))
	return l
}

// entryAt returns an entry whose data depends on its index and its term.
func entryAt(index, term uint64, size int) *pb.Entry {
	data := bytes.Repeat(fmt.Appendf(nil, "%d/%d ", index, term), size/4+1)[:size]
	return &pb.Entry{Index: new(index), Term: new(term), Type: pb.EntryType(index % 3).Enum(), Data: data}
}

// extend appends committed entries, with a sync after each.
func extend(l *Log, count, size int) error {
	for range count {
		state := l.State()
		_, state.Commit = l.Bounds()
		if err := l.Append(state, []*pb.Entry{entryAt(state.Commit+1, state.Term, size)}); err != nil {
			return err
		}
		if err := l.Sync(); err != nil {
			return err
		}
	}
	return nil
}

// contents are all that a log shows.
type contents struct {
	state          State
	owner          string
	base, baseTerm uint64
	entries        []*pb.Entry
}

func contentsOf(t require.TestingT, l *Log) contents {
	base, last := l.Bounds()
	baseTerm, err := l.Term(base)
	require.NoError(t, err)
	c := contents{state: l.State(), owner: string(l.Owner()), base: base, baseTerm: baseTerm}
	for c.last() < last {
		entries, err := l.Entries(c.last()+1, last+1, math.MaxUint64)
		require.NoError(t, err)
		require.NotEmpty(t, entries)
		c.entries = append(c.entries, entries...)
	}
	for i, e := range c.entries {
		term, err := l.Term(base + 1 + uint64(i))
		if err != nil || term != e.GetTerm() || e.GetIndex() != base+1+uint64(i) {
			require.Failf(t, "an entry is out of place", "number %d of %v: term %d, %v", i, c, term, err)
		}
	}
	return c
}

func (c contents) last() uint64 { return c.base + uint64(len(c.entries)) }

func (c contents) String() string {
	terms := []uint64{}
	for _, e := range c.entries {
		terms = append(terms, e.GetTerm())
	}
	return fmt.Sprintf("{%+v, owner %q, after %d/%d the terms %v}", c.state, c.owner, c.base, c.baseTerm, terms)
}

// endsWith reports whether other is c, less any number of its first entries.
func (c contents) endsWith(other contents) bool {
	if other.base < c.base || other.last() != c.last() {
		return false
	}
	gone, baseTerm := other.base-c.base, c.baseTerm
	if gone > 0 {
		baseTerm = c.entries[gone-1].GetTerm()
	}
	return c.state == other.state && c.owner == other.owner && baseTerm == other.baseTerm &&
		slices.EqualFunc(c.entries[gone:], other.entries, func(a, b *pb.Entry) bool {
			return a.GetTerm() == b.GetTerm() && a.GetType() == b.GetType() && bytes.Equal(a.GetData(), b.GetData())
		})
}

func requireSame(t require.TestingT, want, got contents) {
	require.True(t, want.base == got.base && want.endsWith(got), "want %v, got %v", want, got)
}

// filesOf returns the log's files by name.
func filesOf(t require.TestingT, fs vfs.FS) map[string][]byte {
	names, err := fs.List(testDir)
	require.NoError(t, err)
	files := map[string][]byte{}
	for _, name := range names {
		files[name], err = readPart(fs, fs.PathJoin(testDir, name), 0, maxFileSize)
		require.NoError(t, err)
	}
	return files
}

func diskWith(t require.TestingT, files map[string][]byte) vfs.FS {
	fs := vfs.NewMem()
	require.NoError(t, fs.MkdirAll(testDir, 0o700))
	for name, data := range files {
		overwrite(t, fs, name, 0, data)
	}
	return fs
}

func overwrite(t require.TestingT, fs vfs.FS, name string, offset int64, data []byte) {
	f, err := fs.OpenReadWrite(fs.PathJoin(testDir, name), vfs.WriteCategoryUnspecified)
	require.NoError(t, err)
	_, err = f.WriteAt(data, offset)
	require.NoError(t, err)
	require.NoError(t, f.Close())
}
