package raftlog

import (
	"bytes"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
	pb "go.etcd.io/raft/v3/raftpb"

	"github.com/skeinmq/skein/jms/internal/store"
	"github.com/skeinmq/skein/jms/internal/storetest"
)

const smallSegment = 200

// usedLog returns the files of a log that has every kind of record, a reused segment, a
// spare, and last segments with no entry. Used has how many bytes of each file count.
func usedLog(t require.TestingT) (files map[string][]byte, used map[string]int, has contents) {
	fs := vfs.NewMem()
	l := started(t, fs, smallSegment)
	require.NoError(t, extend(l, 24, 30))
	require.NoError(t, l.Compact(24, 100))
	require.NoError(t, l.Reset(30, 1, []byte("second")))
	require.NoError(t, extend(l, 5, 10))
	require.NoError(t, l.Append(State{Term: 2, Vote: 7, Commit: 34}, []*pb.Entry{entryAt(35, 2, 9), entryAt(36, 2, 0)}))
	for i := range 5 {
		require.NoError(t, l.SetOwner(fmt.Append(nil, "owner ", i)))
	}
	used = map[string]int{syncRecordName: len(l.syncRecord.buffer)}
	for _, s := range l.segments {
		used[fs.PathBase(l.path(s.number))] = int(s.size)
	}
	require.NotEmpty(t, l.spares)
	has = contentsOf(t, l)
	require.NoError(t, l.Close())
	return filesOf(t, fs), used, has
}

// reopened returns what a log with these files has, unless it is damaged. Then its files
// must be as they were, for a repair.
func reopened(t *testing.T, files map[string][]byte) (_ contents, damaged bool) {
	fs := diskWith(t, files)
	l, err := Open(fs, testDir, smallSegment)
	if err != nil {
		require.ErrorIs(t, err, store.ErrDamaged)
		require.True(t, maps.EqualFunc(files, filesOf(t, fs), bytes.Equal))
		return contents{}, true
	}
	defer l.Close()
	return contentsOf(t, l), false
}

func TestEveryFlippedBitAndTruncationIsDamageUnlessItIsBeyondTheRecords(t *testing.T) {
	files, used, want := usedLog(t)
	for name, whole := range files {
		check := func(at int, data []byte) {
			changed := maps.Clone(files)
			changed[name] = data
			got, damaged := reopened(t, changed)
			require.Equal(t, at < used[name], damaged, "byte %d of %s", at, name)
			if !damaged {
				requireSame(t, want, got)
			}
		}
		for at := range whole {
			check(at, whole[:at])
			for bit := range 8 {
				if at < used[name] || bit == at%8 {
					flipped := slices.Clone(whole)
					flipped[at] ^= 1 << bit
					check(at, flipped)
				}
			}
		}
	}
}

func TestLostFilesAreDamageOrShowAsALaterBase(t *testing.T) {
	files, used, want := usedLog(t)
	names := slices.Sorted(maps.Keys(used))
	var later int
	for lost := 1; lost < 1<<len(names)-1; lost++ { // with every file lost, the log is a new one
		left := maps.Clone(files)
		for i, name := range names {
			if lost>>i&1 == 1 {
				delete(left, name)
			}
		}
		if got, damaged := reopened(t, left); !damaged {
			require.True(t, want.endsWith(got), "%v have %v", slices.Sorted(maps.Keys(left)), got)
			require.Contains(t, left, syncRecordName)
			if got.base > want.base {
				later++
			}
		}
	}
	require.Positive(t, later)
}

func TestASegmentInThePlaceOfAnotherIsDamage(t *testing.T) {
	files, used, _ := usedLog(t)
	for name := range used {
		for other, data := range files {
			changed := maps.Clone(files)
			changed[name] = data
			_, damaged := reopened(t, changed)
			require.Equal(t, name != other, damaged, "%s as %s", other, name)
		}
	}
}

// Only the log's user can tell whether it needs what came before the gap.
func TestSegmentsBeforeAGapStayUntilTheNextCompaction(t *testing.T) {
	fs := vfs.NewMem()
	l := started(t, fs, smallSegment)
	require.NoError(t, extend(l, 10, 30))
	require.NoError(t, l.Close())
	require.NoError(t, fs.Remove(l.path(3)))

	l = mustOpen(t, fs, smallSegment)
	defer l.Close()
	require.Contains(t, filesOf(t, fs), "00000002.segment")
	require.NoError(t, l.Compact(0, 0))
	require.Len(t, filesOf(t, fs), len(l.segments)+1)
}

func TestFilesWithOtherNamesAreLeftAlone(t *testing.T) {
	files, used, want := usedLog(t)
	strays := []string{"notes.txt", "x.segment"}
	for name := range used {
		strays = append(strays, "0"+name, name+".copy")
	}
	for _, name := range strays {
		files[name] = []byte("stray")
	}
	fs := diskWith(t, files)
	l := mustOpen(t, fs, smallSegment)
	defer l.Close()
	requireSame(t, want, contentsOf(t, l))
	require.Subset(t, slices.Collect(maps.Keys(filesOf(t, fs))), strays)
}

func TestDamageToAnOpenLogShowsWhenTheEntryIsRead(t *testing.T) {
	for name, harm := range map[string]func(fs vfs.FS, l *Log, p place){
		"changed": func(fs vfs.FS, l *Log, p place) {
			overwrite(t, fs, fs.PathBase(l.path(p.segment.number)), int64(p.offset+p.size-1), []byte{0xff})
		},
		"emptied": func(fs vfs.FS, l *Log, p place) {
			f, err := fs.Create(l.path(p.segment.number), vfs.WriteCategoryUnspecified)
			require.NoError(t, err)
			require.NoError(t, f.Close())
		},
		"removed": func(fs vfs.FS, l *Log, p place) { require.NoError(t, fs.Remove(l.path(p.segment.number))) },
	} {
		fs := vfs.NewMem()
		l := started(t, fs, smallSegment)
		require.NoError(t, extend(l, 10, 30))
		harm(fs, l, l.places[2])
		_, err := l.Entries(4, 5, math.MaxUint64)
		require.ErrorIs(t, err, store.ErrDamaged, name)
		require.NoError(t, l.Close())
	}
}

func TestFlushSyncRecordMakesDamageShowAfterAPowerFailure(t *testing.T) {
	fs := storetest.NewCrashFS()
	l := started(t, fs, 1<<20)
	defer l.Close()
	require.NoError(t, extend(l, 3, 30))
	require.NoError(t, l.FlushSyncRecord())
	survivor := fs.CrashClone(vfs.CrashCloneCfg{})
	overwrite(t, survivor, "00000001.segment", l.tail.size-1, []byte{0xff})
	_, err := Open(survivor, testDir, 1<<20)
	require.ErrorIs(t, err, store.ErrDamaged)
}

// A leader sends the lost entry again, so the log gets the very same record, and the
// checksums of the records behind it would hold again.
func TestRecordsBehindATornOneDoNotComeBack(t *testing.T) {
	fs := vfs.NewMem()
	l := started(t, fs, 1<<20)
	before, end := filesOf(t, fs), l.tail.size
	entries := []*pb.Entry{entryAt(2, 1, 30)}
	require.NoError(t, l.Append(l.State(), entries))
	require.NoError(t, l.Reset(50, 1, []byte("never synced")))
	require.NoError(t, l.Close())
	overwrite(t, fs, syncRecordName, 0, before[syncRecordName])
	overwrite(t, fs, "00000001.segment", end, make([]byte, headerSize))

	l = mustOpen(t, fs, 1<<20)
	require.NoError(t, l.Append(l.State(), entries))
	require.NoError(t, l.Sync())
	want := contentsOf(t, l)
	require.NoError(t, l.Close())
	l = mustOpen(t, fs, 1<<20)
	defer l.Close()
	requireSame(t, want, contentsOf(t, l))
}

func TestWhatAKilledProcessLeftUnsyncedIsSyncedBeforeItShows(t *testing.T) {
	fs, killed := storetest.NewCrashFS(), false
	l := started(t, hooked(fs, func(op errorfs.Op) error {
		if killed && op.Kind == errorfs.OpFileSyncData {
			return syscall.EINTR
		}
		return nil
	}), 1<<20)
	killed = true
	require.Error(t, extend(l, 1, 30))
	_ = l.Close() // it fails too

	l = mustOpen(t, fs, 1<<20)
	defer l.Close()
	shown := contentsOf(t, l)
	require.Len(t, shown.entries, 1)
	after := mustOpen(t, fs.CrashClone(vfs.CrashCloneCfg{}), 1<<20)
	defer after.Close()
	requireSame(t, shown, contentsOf(t, after))
}

func TestEveryFailureOfTheDiskIsReportedAndIsNotDamage(t *testing.T) {
	work := func(fs vfs.FS, synced *uint64) error {
		for range 2 {
			l, err := Open(fs, testDir, smallSegment)
			if err != nil {
				return err
			}
			next := *synced + 1
			for _, step := range []func() error{
				func() error { return l.Reset(next, 0, []byte("owner")) },
				func() error { return extend(l, 6, 30) },
				func() error { return l.Compact(next+5, 4) },
				func() error { return extend(l, 4, 30) },
				l.FlushSyncRecord,
			} {
				err = step()
				*synced = l.last()
				if err != nil {
					_ = l.Close() // err says more
					return err
				}
			}
			if err := l.Close(); err != nil {
				return err
			}
		}
		return nil
	}
	random := rand.New(rand.NewPCG(1, 2))
	for failing := 1; ; failing++ {
		var synced uint64
		var failed errorfs.Op
		fs, ops := storetest.NewCrashFS(), 0
		err := work(hooked(fs, func(op errorfs.Op) error {
			if op.Kind == errorfs.OpFileClose || !strings.HasPrefix(op.Path, testDir) { // the parents may be closed to it
				return nil
			}
			ops++
			if ops == failing {
				failed = op
				return syscall.EIO
			}
			return nil
		}), &synced)
		if ops < failing {
			require.NoError(t, err)
			require.Greater(t, ops, 100)
			return
		}
		require.ErrorIs(t, err, syscall.EIO, "%+v", failed)
		require.NotErrorIs(t, err, store.ErrDamaged, "%+v", failed)
		for _, disk := range []vfs.FS{fs.Survivor(random), fs} {
			l := mustOpen(t, disk, smallSegment)
			require.GreaterOrEqual(t, contentsOf(t, l).last(), synced, "%+v", failed)
			require.NoError(t, l.Close())
		}
	}
}

func FuzzARecordIsReadAsItWasWritten(f *testing.F) {
	files, _, _ := usedLog(f)
	for _, data := range files {
		f.Add(data, uint32(0))
	}
	f.Add(files[syncRecordName], uint32(syncRecordSeed))
	f.Fuzz(func(t *testing.T, data []byte, seed uint32) {
		if r, size, sum := parseRecord(data, seed); size > 0 {
			again, sumAgain := r.append(nil, seed)
			require.Equal(t, data[:size], again)
			require.Equal(t, sum, sumAgain)
		}
		written := record{entryRecord, [4]uint64{1, 2, 3, uint64(seed)}, append([]byte{}, data...)}
		encoded, _ := written.append(nil, seed)
		r, size, _ := parseRecord(encoded, seed)
		require.Equal(t, written, r)
		require.Len(t, encoded, size)
		_, size, _ = parseRecord(encoded, seed+1)
		require.Zero(t, size, "it follows another record")
	})
}

// Chance never gets a checksum right, so script has records that are given theirs: three
// bytes for each, which are its kind and two numbers.
func FuzzOpenRefusesFilesOrGivesALogThatWorks(f *testing.F) {
	files, used, _ := usedLog(f)
	f.Add([]byte{}, files[slices.Min(slices.Collect(maps.Keys(used)))], files[syncRecordName])
	f.Add([]byte("v\x01\x00r\x05\x01e\x06\x01e\x07\x01s\x00\x00v\x02\x00e\x07\x02"), []byte{}, []byte{})
	f.Add([]byte("v\x01\x00e\x09\x01e\x03\x01e\x08\x01"), []byte("rest"), []byte{})
	f.Fuzz(func(t *testing.T, script, rest, synced []byte) {
		if len(synced) == 0 {
			synced, _ = (&record{kind: startRecord}).append(nil, syncRecordSeed)
		}
		files := map[string][]byte{syncRecordName: synced}
		var name string
		var sum uint32
		for step := range slices.Chunk(append([]byte("s\x00\x00"), script[:len(script)/3*3]...), 3) {
			r := record{kind(step[0]), [4]uint64{uint64(step[1]), uint64(step[2]), uint64(step[1] / 2)}, step}
			if r.kind == startRecord {
				r.numbers, sum = [4]uint64{uint64(len(files)), uint64(sum)}, 0
				name = fmt.Sprintf("%08d.segment", len(files))
			}
			files[name], sum = r.append(files[name], sum)
		}
		if len(script) == 0 {
			files[name] = nil
		}
		files[name] = append(files[name], rest...)

		fs := diskWith(t, files)
		l, err := Open(fs, testDir, smallSegment)
		if err != nil {
			require.ErrorIs(t, err, store.ErrDamaged)
			require.ErrorContains(t, err, testDir)
			return
		}
		if contentsOf(t, l).base == 0 {
			require.NoError(t, l.Reset(1, 1, nil))
		}
		require.NoError(t, extend(l, 3, 50))
		want := contentsOf(t, l)
		require.NoError(t, l.Close())
		l = mustOpen(t, fs, smallSegment)
		defer l.Close()
		requireSame(t, want, contentsOf(t, l))
	})
}
